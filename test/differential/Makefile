# Builds the differential tester.  BUILD names the directory that it goes to.

PG_CONFIG ?= pg_config
BUILD ?= .
CFLAGS ?= -O2 -g

includedir := $(shell $(PG_CONFIG) --includedir)
libdir := $(shell $(PG_CONFIG) --libdir)

$(BUILD)/differential: $(wildcard *.c *.h)
	$(CC) -std=gnu11 -Wall -Wextra -Werror $(CFLAGS) -isystem $(includedir) -o $@ \
		$(filter %.c,$^) $(LDFLAGS) -L$(libdir) -Wl,-rpath,$(libdir) -lpq

.PHONY: clean
clean:
	rm -f $(BUILD)/differential
