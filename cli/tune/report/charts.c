#include "cli/tune/report/charts.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/tune/report/html.h"
#include "cli/tune/summary.h"

enum { MOST_ROWS = 10 };

/* The seconds of all the calls of one problem, or of several. */
struct slice {
    size_t item; /* the first of them */
    size_t problems;
    double before, after;
    double rank; /* what the chart is ordered by */
    bool is_guess;
};

struct charts {
    FILE *stream;
    const struct session *session;
    struct slice *slices; /* room for one for each item */
    size_t count;
    double total; /* seconds, after */
};

/* ---- Slices ---- */

static struct slice slice_of(const struct charts *charts, size_t index) {
    const struct item *item = &charts->session->schedule.items[index];
    return (struct slice){.item = index,
                          .problems = 1,
                          .before = (double)item->count * item->before.seconds,
                          .after = (double)item->count * item->after.seconds,
                          .is_guess = item_is_guess(item)};
}

static void absorb(struct slice *slice, struct slice other) {
    slice->problems += other.problems;
    slice->before += other.before;
    slice->after += other.after;
    slice->is_guess |= other.is_guess;
}

static int by_falling_rank(const void *left, const void *right) {
    const struct slice *a = left, *b = right;
    if (a->rank != b->rank) return a->rank < b->rank ? 1 : -1;
    return (a->item > b->item) - (a->item < b->item);
}

static void sort(struct charts *charts) {
    qsort(charts->slices, charts->count, sizeof *charts->slices, by_falling_rank);
}

/* Sorts the slices, and folds those that would be too many into the last. */
static void shorten(struct charts *charts) {
    sort(charts);
    while (charts->count > MOST_ROWS + 1) absorb(&charts->slices[MOST_ROWS], charts->slices[--charts->count]);
}

static struct phrase label_of(const struct charts *charts, const struct slice *slice) {
    return slice->problems == 1 ? session_describe_item(charts->session, slice->item)
                                : phrase_count((int64_t)slice->problems, "other problem");
}

/* The folded slice sets no scale, since it would dwarf the rest. It gets no bar either. */
static double longest(const struct charts *charts, double (*length)(const struct slice *slice)) {
    double most = 0;
    for (size_t i = 0; i < charts->count; i++)
        if (charts->slices[i].problems == 1) most = fmax(most, length(&charts->slices[i]));
    return most;
}

static double whole_length(const struct slice *slice) { return fmax(slice->before, slice->after); }
static double saved_length(const struct slice *slice) { return fmax(0, slice->before - slice->after); }

static struct phrase share_of(const struct charts *charts, const struct slice *slice) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "%.1f%%", 100 * slice->after / charts->total);
    return phrase;
}

/* ---- The charts ---- */

static void write_time(struct charts *charts) {
    const struct schedule *schedule = &charts->session->schedule;
    charts->count = 0;
    for (size_t i = 0; i < schedule->count; i++) {
        struct slice slice = slice_of(charts, i);
        slice.rank = slice.after;
        if (item_has_time(&schedule->items[i])) charts->slices[charts->count++] = slice;
    }
    shorten(charts);
    html_write(charts->stream, "<section id=\"time\">\n<h2>Where the time goes</h2>\n<p class=\"key\">"
                               "<span class=\"solid\">tuned</span> <span class=\"faint\">not reached</span> "
                               "<span class=\"saved\">saved by this run</span></p>\n");
    html_begin_chart(charts->stream, "Layer", "All calls", "Share");
    const double scale = longest(charts, whole_length);
    for (const struct slice *slice = charts->slices; slice < charts->slices + charts->count; slice++) {
        const struct bar bar = {slice->after / scale, saved_length(slice) / scale,
                                item_is_unreached(&schedule->items[slice->item])};
        html_chart_row(charts->stream, label_of(charts, slice).text,
                       slice->problems == 1 ? bar : (struct bar){0},
                       phrase_time(slice->after, slice->is_guess).text, share_of(charts, slice).text);
    }
    html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

static void write_winners(struct charts *charts) {
    const struct item *items = charts->session->schedule.items;
    charts->count = 0;
    for (size_t i = 0; i < charts->session->schedule.count; i++) {
        if (!item_has_time(&items[i])) continue;
        struct slice *slice = charts->slices, *end = slice + charts->count;
        while (slice < end && strcmp(items[slice->item].after.solver, items[i].after.solver) != 0) slice++;
        if (slice == end) charts->slices[charts->count++] = (struct slice){.item = i};
        absorb(slice, slice_of(charts, i));
        slice->rank = slice->after;
    }
    sort(charts);
    html_write(charts->stream, "<section id=\"winners\">\n<h2>The winners</h2>\n"
                               "<p>The time that is spent in each solver.</p>\n");
    html_begin_chart(charts->stream, "Solver", "Problems", "Share");
    for (const struct slice *slice = charts->slices; slice < charts->slices + charts->count; slice++) {
        struct phrase problems = {""};
        phrase_append(&problems, "%zu", slice->problems);
        html_chart_row(charts->stream, items[slice->item].after.solver,
                       (struct bar){.solid = slice->after / charts->slices[0].after}, problems.text,
                       share_of(charts, slice).text);
    }
    html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

static void write_gains(struct charts *charts) {
    charts->count = 0;
    for (size_t i = 0; i < charts->session->schedule.count; i++) {
        struct slice slice = slice_of(charts, i);
        slice.rank = saved_length(&slice);
        if (slice.rank > 0) charts->slices[charts->count++] = slice;
    }
    shorten(charts);
    html_write(charts->stream, "<section id=\"gains\">\n<h2>The gains</h2>\n<p>$</p>\n",
               charts->count ? "The time that this run saved, over all calls of a layer."
                             : "This run made no problem faster.");
    if (charts->count) html_begin_chart(charts->stream, "Layer", "Saved", "Gain");
    const double scale = longest(charts, saved_length);
    for (const struct slice *slice = charts->slices; slice < charts->slices + charts->count; slice++)
        html_chart_row(charts->stream, label_of(charts, slice).text,
                       (struct bar){.saved = slice->problems == 1 ? saved_length(slice) / scale : 0},
                       phrase_seconds(saved_length(slice)).text,
                       phrase_gain(slice->before, slice->after).text);
    if (charts->count) html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

convoy_status charts_write(FILE *stream, const struct session *session) {
    struct charts charts = {stream, session, .total = schedule_totals(&session->schedule).after};
    if (charts.total == 0) return CONVOY_OK;
    charts.slices = memory_allocate(session->schedule.count, sizeof *charts.slices);
    if (!charts.slices) return CONVOY_OUT_OF_MEMORY;
    write_time(&charts);
    write_winners(&charts);
    write_gains(&charts);
    memory_free(charts.slices);
    return CONVOY_OK;
}
