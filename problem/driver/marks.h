/* Commands that prose has put between quotes, brackets or the marks of inline Markdown. */
#ifndef CONVOY_PROBLEM_DRIVER_MARKS_H
#define CONVOY_PROBLEM_DRIVER_MARKS_H

#include <stdbool.h>

/* Blanks each pair of marks around a whole command, and ends the command with a semicolon in the place of the
 * second. `is_command` is given what lies between a pair, and what follows it. */
void driver_marks_replace(char *line, bool (*is_command)(const char *inside, const char *after));

#endif
