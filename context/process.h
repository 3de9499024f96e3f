/* Running another program from inside a host that knows nothing of it. No shell is involved. */
#ifndef CONVOY_CONTEXT_PROCESS_H
#define CONVOY_CONTEXT_PROCESS_H

#include <convoy.h>
#include <string.h>

/* The start of what a program wrote to its standard output and error. */
struct process_output {
    char text[1024];
};

/* The length of the first line, which is all that a message should quote. */
static inline int process_first_line(const struct process_output *output) {
    return (int)strcspn(output->text, "\n");
}

/* Runs the program at the path arguments[0], with no input, and kills it and its children after `seconds`.
 * The arguments end with null. Any failure is CONVOY_UNSUPPORTED, with the first line of the output in the
 * error text.
 *
 * A host that ignores SIGCHLD or reaps every child hides the exit status. That counts as success, so the
 * caller must also check what the program was to make. */
convoy_status process_run(const char *const *arguments, double seconds, struct process_output *output);

#endif
