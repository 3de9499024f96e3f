/* The find modes: their names, and what each does. */
#ifndef CONVOY_FIND_MODE_H
#define CONVOY_FIND_MODE_H

#include "db/record.h"
#include "find/query.h"

extern const struct name find_mode_names[]; /* "NORMAL", ... */

#define DEFAULT_FIND_MODE CONVOY_FIND_FAST_HYBRID

/* Reads a mode's name, in any letter case, or its number. `source` is what an error calls the text. */
convoy_status mode_parse(const char *source, const char *text, int32_t *option);

/* Reads `option`, or CONVOY_FIND_MODE if that is 0. */
convoy_status mode_choose(int32_t option, enum convoy_find_mode *mode);

/* Applies a plan's option, of which 0 changes nothing. */
convoy_status mode_override(enum convoy_find_mode *mode, int32_t option);

/* What a query's mode and flags come to. */
struct policy {
    bool reads_records;
    bool times;              /* on a miss; otherwise the best estimate serves */
    enum effort effort;      /* of this call's search, and so the least that a record needs for a hit */
    struct flags hit_flags;  /* which a stored candidate must pass */
    struct flags miss_flags; /* which any other must pass; never freer than hit_flags */
};

struct policy policy_of(const struct query *query);

#endif
