/* The records that a query leaves in the user db. Like any write to it, these cannot fail. A lack of
 * memory that may have hidden the true winner leaves no record. */
#ifndef CONVOY_FIND_RECORDS_STORE_H
#define CONVOY_FIND_RECORDS_STORE_H

#include "find/records/lookup.h"

/* Stores the times as the result of this call's search. */
void store_search(const struct lookup *lookup, const struct times *times);

/* Copies the hit, with only the row that has been verified. */
void store_verified(const struct lookup *lookup, const struct record *hit,
                    const struct candidate_time *winner);

#endif
