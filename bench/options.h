/* The benchmark's command line. */
#ifndef CONVOY_BENCH_OPTIONS_H
#define CONVOY_BENCH_OPTIONS_H

#include "bench/race.h"
#include "frontend/arguments.h"
#include "frontend/json.h"

/* A series is all the measurements on one number of threads. */
enum { MAX_SERIES = 2 };

/* In place of an enum convoy_pass: all three. */
enum { ANY_PASS = -1 };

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
    const char *library, *layers, *db, *cache_dir; /* null if not given */
    bool allow_tf32, time_packing, sweep, help;
    struct operand_list workloads;
};

void options_print_help(void);

/* The options point into `argv`, which is reordered. */
convoy_status options_parse(int argc, char **argv, struct options *options);

/* Adds what is run, and as `settings` whatever makes Convoy plan otherwise than by default. */
void options_describe(const struct options *options, cJSON *object);

#endif
