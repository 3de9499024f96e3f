/* How far a tuning run has come and how long it will yet take, on standard error: one line that is redrawn on
 * a terminal, and elsewhere, as in a batch job's log, a new line now and then. */
#ifndef CONVOY_CLI_TUNE_PROGRESS_H
#define CONVOY_CLI_TUNE_PROGRESS_H

#include "cli/tune/session.h"

/* Set the session and zero the rest. */
struct progress {
    const struct session *session;
    double due;       /* on the clock */
    enum stage stage; /* of the item that was shown last */
};

/* `item` is being worked on. Cheap unless a line is due. */
void progress_show(struct progress *progress, const struct item *item);

#endif
