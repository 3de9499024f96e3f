/* The settings that steer find: their names, and where they come from. */
#ifndef CONVOY_FIND_MODE_H
#define CONVOY_FIND_MODE_H

#include "context/context.h"
#include "find/timing/conditions.h"

extern const struct name find_mode_names[];    /* "NORMAL", ... */
extern const struct name find_enforce_names[]; /* "NONE", ... */

#define DEFAULT_FIND_MODE CONVOY_FIND_FAST_HYBRID

struct find_settings {
    enum convoy_find_mode mode; /* for plans whose options name none */
    enum convoy_find_enforce enforce;
    double budget_seconds;                /* of a reduced search */
    struct timing_conditions *conditions; /* of every search; null except under `convoy tune` */
};

/* Reads the options, and the environment where they are 0. */
convoy_status settings_choose(const struct context *context, const convoy_context_options *options,
                              struct find_settings *settings);

/* Reads a mode's name, in any letter case, or its number. `source` is what an error calls the text. */
convoy_status mode_parse(const char *source, const char *text, int32_t *option);

/* Reads `option`, or CONVOY_FIND_MODE if that is 0. */
convoy_status mode_choose(int32_t option, enum convoy_find_mode *mode);

/* Applies a plan's option, of which 0 changes nothing. */
convoy_status mode_override(enum convoy_find_mode *mode, int32_t option);

#endif
