/* Every rank but the first: it performs the tasks that it is sent, and opens no find-db. */
#ifndef CONVOY_CLI_TUNE_ASSISTANT_H
#define CONVOY_CLI_TUNE_ASSISTANT_H

#include "cli/tune/network.h"

/* Returns when it is dismissed: false if that came in the midst of a task, as worker_stop does. Rank 0 tells
 * of any failure. */
bool assistant_serve(struct network *network, const convoy_context_options *options);

#endif
