/*
 * text.h
 *	  Strings that are freed together.
 *
 * The generator builds SQL from many short pieces.  None is freed on its own:
 * the caller takes a mark before a schema or a query, and releases it after.
 */
#ifndef TEXT_H
#define TEXT_H

#include <stddef.h>

#define lengthof(array) ((int) (sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* A growing string.  All zeroes is the empty one. */
typedef struct Text
{
	char *data;
	size_t length;
	size_t capacity;
} Text;

typedef struct Allocation *MemoryMark;

extern void *allocate(size_t size);
extern MemoryMark memory_mark(void);
extern void memory_release(MemoryMark mark);

extern void append(Text *text, const char *pattern, ...) PRINTF_LIKE(2);
extern void append_bytes(Text *text, const char *bytes, size_t length);
extern void append_item(Text *list, const char *separator, const char *item);
extern const char *text_string(const Text *text);
extern const char *format(const char *pattern, ...) PRINTF_LIKE(1);
extern const char *substitute(const char *shape, const char *argument);

extern _Noreturn void fatal(const char *pattern, ...) PRINTF_LIKE(1);

#endif
