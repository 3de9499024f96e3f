#include "find/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "find/random.h"
#include "problem/view.h"

enum { BIAS = TENSORS, BUFFERS };

/* Inputs repeat after this many elements, since copying is faster than drawing. It is prime, so that no
 * stride lines up with it. */
enum { PERIOD = 8191 };

/* A smaller trial is not worth asking the system about. */
#define SMALL_BYTES 64e6

/* The number after `label` in a text file, or infinity. */
static double read_number(const char *path, const char *label) {
    FILE *file = fopen(path, "re");
    if (!file) return INFINITY;
    double number = 0;
    char line[128];
    while (number <= 0 && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0) number = strtod(line + strlen(label), NULL);
    (void)fclose(file);
    return number > 0 ? number : INFINITY;
}

/* Linux grants more memory than it has and kills the process that touches it, so malloc cannot tell. */
static convoy_status check_room(double bytes) {
    if (bytes < SMALL_BYTES) return CONVOY_OK;
    const double room = fmin(1024 * read_number("/proc/meminfo", "MemAvailable:"),
                             read_number("/sys/fs/cgroup/memory.max", ""));
    if (bytes <= room) return CONVOY_OK;
    return FAIL(CONVOY_OUT_OF_MEMORY, "a run takes %.0f bytes, but only %.0f are available", bytes, room);
}

/* Uniform in [-1, 1). */
static void fill_randomly(float *values, int64_t count, uint64_t seed) {
    for (int64_t i = 0; i < min64(count, PERIOD); i++)
        values[i] = (float)(splitmix_next(&seed) >> 40) * 0x1p-23F - 1.0F;
    for (int64_t i = PERIOD; i < count; i += PERIOD)
        memcpy(values + i, values, (size_t)min64(PERIOD, count - i) * sizeof *values);
}

static void fill_with_nan(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values[i] = NAN;
}

static struct range buffer_span(const struct problem *problem, int buffer) {
    if (buffer == BIAS) {
        const int64_t channels = problem->bias == BIAS_ON_X ? problem->in_channels : problem->out_channels;
        return (struct range){0, problem->groups * channels};
    }
    const struct view view = view_of(problem, (enum tensor)buffer);
    return view_elements(&view) > 0 ? view_span(&view) : (struct range){0, 0};
}

convoy_status trial_check_room(const struct problem *problem, double other_bytes) {
    const int buffers = problem->bias == BIAS_NONE ? TENSORS : BUFFERS;
    double bytes = other_bytes;
    for (int b = 0; b < buffers; b++) bytes += (double)range_count(buffer_span(problem, b)) * sizeof(float);
    return check_room(bytes);
}

convoy_status trial_create(const struct problem *problem, struct trial *trial) {
    *trial = (struct trial){0};
    if (problem->dtype != CONVOY_F32) return FAIL(CONVOY_UNSUPPORTED, "there is trial data only for f32");
    const int buffers = problem->bias == BIAS_NONE ? TENSORS : BUFFERS;
    const convoy_status status = trial_check_room(problem, 0);
    if (status != CONVOY_OK) return status;

    struct operands *operands = &trial->operands;
    const void **inputs[BUFFERS] = {&operands->x, &operands->w, &operands->y, &operands->bias};
    for (int b = 0; b < buffers; b++) {
        const struct range span = buffer_span(problem, b);
        float *values = memory_allocate_buffer((size_t)range_count(span) * sizeof *values);
        if (!values) {
            trial_destroy(trial);
            return CONVOY_OUT_OF_MEMORY;
        }
        trial->allocations[b] = values;
        if (b == (int)problem_result(problem) || (b == BIAS && problem->pass == CONVOY_BACKWARD_FILTER)) {
            fill_with_nan(values, range_count(span));
            *(b == BIAS ? &operands->bias_gradient : &operands->out) = values - span.begin;
        } else {
            fill_randomly(values, range_count(span), (uint64_t)b);
            *inputs[b] = values - span.begin;
        }
    }
    return CONVOY_OK;
}

void trial_destroy(struct trial *trial) {
    for (size_t i = 0; i < COUNT_OF(trial->allocations); i++) memory_free(trial->allocations[i]);
    *trial = (struct trial){0};
}

convoy_args trial_args(const struct trial *trial, const convoy_problem *layer) {
    const struct operands *operands = &trial->operands;
    return (convoy_args){.size = sizeof(convoy_args),
                         .x = layer->transposed ? operands->y : operands->x,
                         .w = operands->w,
                         .dy = layer->transposed ? operands->x : operands->y,
                         .bias = operands->bias,
                         .out = operands->out,
                         .bias_gradient = operands->bias_gradient};
}
