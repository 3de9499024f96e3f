/* The benchmark's command line. */
#ifndef CONVOY_BENCH_OPTIONS_H
#define CONVOY_BENCH_OPTIONS_H

#include "bench/race.h"
#include "frontend/arguments.h"

/* A series is all the measurements on one number of threads. */
enum { MAX_SERIES = 2 };

/* In place of an enum convoy_pass: whichever passes were measured, together. */
enum { ANY_PASS = -1 };

enum { MAX_SETTINGS = 4 };

struct options {
    int threads[MAX_SERIES]; /* 0 is all */
    int series_count;
    const char *device;
    int pass;          /* an enum convoy_pass, or ANY_PASS */
    int dtype, layout; /* of every tensor */
    int32_t find_mode;
    int64_t batch;        /* 0 keeps each line's */
    int64_t batch_factor; /* above 1, Convoy at this many times the batch meets Convoy at the batch itself */
    struct duration duration;
    const char *library, *layers, *db, *cache_dir, *chart; /* null if not given */
    bool allow_tf32, time_packing, each_line, sweep, summary, json, help;
    struct operand_list workloads;

    /* Where the options or the environment make Convoy plan otherwise than by default. */
    struct changed_setting {
        const char *name, *value;
    } settings[MAX_SETTINGS];
    int setting_count;
};

void options_print_help(void);

/* The options point into `argv`, which is reordered. */
convoy_status options_parse(int argc, char **argv, struct options *options);

#endif
