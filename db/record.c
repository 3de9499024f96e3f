#include "db/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "problem/view.h"

/* ---- Keys ---- */

static enum stored_layout layout_of(const struct problem *problem, enum tensor tensor) {
    enum { CHANNEL = VIEW_RANK - AXES - 1, COLUMN = VIEW_RANK - 1 };
    const enum convoy_layout layout = problem_layout(problem, tensor);
    if (layout != CONVOY_STRIDED)
        return layout == CONVOY_CHANNELS_LAST ? STORED_CHANNELS_LAST : STORED_CHANNELS_FIRST;
    const struct view view = view_of(problem, tensor);
    if (view.stride[CHANNEL] == 1) return STORED_CHANNELS_LAST_VIEW;
    return view.stride[COLUMN] == 1 ? STORED_CHANNELS_FIRST_VIEW : STORED_STRIDED;
}

struct stored_key stored_key_of(const struct record_key *key) {
    struct stored_key stored = {
        .problem = *key->problem, .units = key->device.units, .pixels = problem_out_pixels(key->problem)};
    stored.problem.leaky_slope = 0;
    (void)snprintf(stored.backend, sizeof stored.backend, "%s", key->device.backend);
    (void)snprintf(stored.architecture, sizeof stored.architecture, "%s", key->device.architecture);
    (void)snprintf(stored.model, sizeof stored.model, "%s", key->device.model);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        stored.layouts[tensor] = layout_of(key->problem, tensor);
    return stored;
}

bool stored_key_same_device(const struct stored_key *a, const struct stored_key *b) {
    return strcmp(a->backend, b->backend) == 0 && strcmp(a->architecture, b->architecture) == 0 &&
           strcmp(a->model, b->model) == 0 && a->units == b->units;
}

/* Whether the problem keeps to the limits of validation, as it must, since a neighbour's gets planned. */
static bool is_bounded(const struct problem *problem) {
    if (saturating_multiply(problem->in_channels, abs64(problem->x.channel)) > MAX_ELEMENTS << 8 ||
        saturating_multiply(problem->out_channels, abs64(problem->y.channel)) > MAX_ELEMENTS << 8)
        return false;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const struct view view = view_of(problem, tensor);
        int64_t elements = 1, span = 0;
        for (int i = 0; i < VIEW_RANK; i++) {
            elements = saturating_multiply(elements, max64(view.extent[i], 1));
            span = saturating_add(span,
                                  saturating_multiply(max64(view.extent[i] - 1, 0), abs64(view.stride[i])));
        }
        if (elements > MAX_ELEMENTS || span > MAX_ELEMENTS) return false;
    }
    return problem_products_fit(problem) && problem_offsets_fit(problem);
}

static convoy_status check_key(const struct stored_key *key) {
    if (!is_bounded(&key->problem)) return FAIL(CONVOY_INVALID, "its sizes are too large for any problem");
    if (key->pixels != problem_out_pixels(&key->problem))
        return FAIL(CONVOY_INVALID, "pixels is %" PRId64 ", but batch, out_d, out_h and out_w make %" PRId64,
                    key->pixels, problem_out_pixels(&key->problem));
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        if (key->layouts[tensor] != layout_of(&key->problem, tensor))
            return FAIL(CONVOY_INVALID, "%c_layout does not agree with the strides and the sizes",
                        "xwy"[tensor]);
    return CONVOY_OK;
}

/* ---- Records ---- */

struct row *record_add_row(struct record *record) {
    const size_t count = record->row_count;
    if ((count & (count - 1)) == 0) { /* the capacity is the next power of two */
        struct row *rows = memory_resize(record->rows, 2 * count, sizeof *rows);
        if (!rows) return NULL;
        record->rows = rows;
    }
    return memset(&record->rows[record->row_count++], 0, sizeof *record->rows);
}

convoy_status record_check(const struct record *record) {
    if (record->row_count == 0) return FAIL(CONVOY_INVALID, "it has no candidate");
    for (const struct row *row = record->rows; row < record->rows + record->row_count; row++)
        if (row->workspace > record->limits.workspace)
            return FAIL(CONVOY_INVALID, "a candidate's workspace is above workspace_limit");
    return check_key(&record->key);
}

/* Whether every item of `needed` is in `offered`. Each item has a blank on both sides. */
static bool offer_covers(const char *offered, const char *needed) {
    while (needed[0] && needed[1]) {
        const size_t length = 1 + strcspn(needed + 1, " ");
        if (!memmem(offered, strlen(offered), needed, length + 1)) return false;
        needed += length;
    }
    return true;
}

/* Leaves out the flag that a reduced search sets for itself. */
static bool same_callers_limits(const struct limits *a, const struct limits *b) {
    return a->workspace == b->workspace && a->packed_id == b->packed_id &&
           a->dynamic_solvers_only == b->dynamic_solvers_only && a->allow_winograd == b->allow_winograd &&
           a->allow_tf32 == b->allow_tf32;
}

bool record_is_same_search(const struct record *a, const struct record *b) {
    return a->effort == b->effort && same_callers_limits(&a->limits, &b->limits) &&
           a->limits.skip_slow_narrow_solvers == b->limits.skip_slow_narrow_solvers &&
           strcmp(a->offered, b->offered) == 0;
}

/* Under freer limits it would not do, since none of its candidates need fit the tighter ones. */
bool record_supersedes(const struct record *a, const struct record *b) {
    return a->effort > b->effort && same_callers_limits(&a->limits, &b->limits) &&
           a->limits.skip_slow_narrow_solvers <= b->limits.skip_slow_narrow_solvers &&
           offer_covers(a->offered, b->offered);
}

void record_free(struct record *record) {
    memory_free(record->offered);
    memory_free(record->rows);
}

void records_truncate(struct records *records, size_t count) {
    while (records->count > count) record_free(&records->items[--records->count]);
}

void records_free(struct records *records) {
    records_truncate(records, 0);
    memory_free(records->items);
    records->items = NULL;
}
