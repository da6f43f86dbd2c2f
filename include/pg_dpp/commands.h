/*
 * commands.h
 *	  The utility commands that a query may find itself inside of.  Every layer may ask.
 */
#ifndef DPP_COMMANDS_H
#define DPP_COMMANDS_H

extern void dpp_commands_init(void);
extern bool dpp_is_committing(void);
extern bool dpp_may_be_altering_table(void);

#endif /* DPP_COMMANDS_H */
