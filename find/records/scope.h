/* The scope of a search: its device, its limits and what it had to choose from. A record states it, and
 * serves only a query whose own search would have been no wider. */
#ifndef CONVOY_FIND_RECORDS_SCOPE_H
#define CONVOY_FIND_RECORDS_SCOPE_H

#include "db/record.h"
#include "find/candidates/candidates.h"

/* The device as records name it. The strings are the context's. */
struct device_key device_key_of(const struct context *context);

/* The record of a search among the listed candidates, without its rows. The caller frees it. */
convoy_status scope_record(const struct candidates *candidates, enum effort effort, struct record *record);

/* False if the record is from a processor with other instructions, such as VNNI, than the context's. */
bool record_has_instructions(const struct record *record, const struct context *context);

/* Whether the record's search was as free as one among the listed candidates would be, and had them all. */
bool record_covers(const struct record *record, const struct candidates *candidates);

/* Whether a row names a solver that is gone, or another revision of one. That row may have been the winner,
 * so the record says nothing about the rest. */
bool record_is_stale(const struct record *record);

#endif
