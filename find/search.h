/* A search: which candidates are worth timing, and their times. */
#ifndef CONVOY_FIND_SEARCH_H
#define CONVOY_FIND_SEARCH_H

#include "db/record.h"
#include "find/candidates.h"

/* Times those of the candidates that `effort` calls for and that are not measured already. They must be in
 * order of estimate, and stay so. One that fails to load, to launch or to pass the check is dropped, and the
 * next takes its place. The search is not complete if there was no memory for a trial, or if there is only a
 * last resort, whose time would decide nothing and take long to get. It fails only if the GPU cannot be used.
 */
convoy_status search_run(struct candidates *candidates, enum effort effort, bool *complete);

#endif
