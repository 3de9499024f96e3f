/* What other load has cost the threads of this process so far, by the kernel's own accounts. */
#ifndef CONVOY_CONTEXT_LOAD_H
#define CONVOY_CONTEXT_LOAD_H

#include <stdint.h>

/* How often one has had to give up its core. It touches hardly any memory. */
int64_t load_preemptions(void);

/* How long they have been ready to run, and without a core. It reads a file for each thread. */
double load_waited_seconds(void);

#endif
