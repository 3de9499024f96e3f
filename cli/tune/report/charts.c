#include "cli/tune/report/charts.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/tune/report/html.h"
#include "cli/tune/summary.h"

enum { MOST_ROWS = 10 };

/* The seconds of all the calls of one problem, or of several. */
struct entry {
    size_t item; /* the first of them */
    size_t problems;
    double before, after;
    double rank; /* what the chart is ordered by */
    bool is_guess;
};

struct charts {
    FILE *stream;
    const struct session *session;
    struct entry *entries; /* room for one for each item */
    size_t count;
    double total; /* seconds, after */
};

/* ---- Entries ---- */

static struct entry entry_of(const struct charts *charts, size_t index) {
    const struct item *item = &charts->session->schedule.items[index];
    return (struct entry){.item = index,
                          .problems = 1,
                          .before = (double)item->count * item->before.seconds,
                          .after = (double)item->count * item->after.seconds,
                          .is_guess = item_is_guess(item)};
}

static void absorb(struct entry *entry, struct entry other) {
    entry->problems += other.problems;
    entry->before += other.before;
    entry->after += other.after;
    entry->is_guess |= other.is_guess;
}

static int by_falling_rank(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    if (a->rank != b->rank) return a->rank < b->rank ? 1 : -1;
    return (a->item > b->item) - (a->item < b->item);
}

static void sort(struct charts *charts) {
    qsort(charts->entries, charts->count, sizeof *charts->entries, by_falling_rank);
}

/* Sorts the entries, and folds those that would be too many into the last. */
static void shorten(struct charts *charts) {
    sort(charts);
    while (charts->count > MOST_ROWS + 1)
        absorb(&charts->entries[MOST_ROWS], charts->entries[--charts->count]);
}

static struct phrase label_of(const struct charts *charts, const struct entry *entry) {
    return entry->problems == 1 ? session_describe_item(charts->session, entry->item)
                                : phrase_count((int64_t)entry->problems, "other problem");
}

/* The folded entry sets no scale, since it would dwarf the rest. It gets no bar either. */
static double longest(const struct charts *charts, double (*length)(const struct entry *entry)) {
    double most = 0;
    for (size_t i = 0; i < charts->count; i++)
        if (charts->entries[i].problems == 1) most = fmax(most, length(&charts->entries[i]));
    return most;
}

static double whole_length(const struct entry *entry) { return fmax(entry->before, entry->after); }
static double saved_length(const struct entry *entry) { return fmax(0, entry->before - entry->after); }

static struct phrase share_of(const struct charts *charts, const struct entry *entry) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "%.1f%%", 100 * entry->after / charts->total);
    return phrase;
}

/* ---- The charts ---- */

static void write_time(struct charts *charts) {
    const struct schedule *schedule = &charts->session->schedule;
    charts->count = 0;
    for (size_t i = 0; i < schedule->count; i++) {
        struct entry entry = entry_of(charts, i);
        entry.rank = entry.after;
        if (item_has_time(&schedule->items[i])) charts->entries[charts->count++] = entry;
    }
    shorten(charts);
    html_write(charts->stream, "<section id=\"time\">\n<h2>Where the time goes</h2>\n<p class=\"key\">"
                               "<span class=\"solid\">tuned</span> <span class=\"faint\">not reached</span> "
                               "<span class=\"saved\">saved by this run</span></p>\n");
    html_begin_chart(charts->stream, "Layer", "All calls", "Share");
    const double scale = longest(charts, whole_length);
    for (const struct entry *entry = charts->entries; entry < charts->entries + charts->count; entry++) {
        const struct bar bar = {entry->after / scale, saved_length(entry) / scale,
                                item_is_unreached(&schedule->items[entry->item])};
        html_chart_row(charts->stream, label_of(charts, entry).text,
                       entry->problems == 1 ? bar : (struct bar){0},
                       phrase_time(entry->after, entry->is_guess).text, share_of(charts, entry).text);
    }
    html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

static void write_winners(struct charts *charts) {
    const struct item *items = charts->session->schedule.items;
    charts->count = 0;
    for (size_t i = 0; i < charts->session->schedule.count; i++) {
        if (!item_has_time(&items[i])) continue;
        struct entry *entry = charts->entries, *end = entry + charts->count;
        while (entry < end && strcmp(items[entry->item].after.solver, items[i].after.solver) != 0) entry++;
        if (entry == end) charts->entries[charts->count++] = (struct entry){.item = i};
        absorb(entry, entry_of(charts, i));
        entry->rank = entry->after;
    }
    sort(charts);
    html_write(charts->stream, "<section id=\"winners\">\n<h2>The winners</h2>\n"
                               "<p>The time that is spent in each solver.</p>\n");
    html_begin_chart(charts->stream, "Solver", "Problems", "Share");
    for (const struct entry *entry = charts->entries; entry < charts->entries + charts->count; entry++) {
        struct phrase problems = {""};
        phrase_append(&problems, "%zu", entry->problems);
        html_chart_row(charts->stream, items[entry->item].after.solver,
                       (struct bar){.solid = entry->after / charts->entries[0].after}, problems.text,
                       share_of(charts, entry).text);
    }
    html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

static void write_gains(struct charts *charts) {
    charts->count = 0;
    for (size_t i = 0; i < charts->session->schedule.count; i++) {
        struct entry entry = entry_of(charts, i);
        entry.rank = saved_length(&entry);
        if (entry.rank > 0) charts->entries[charts->count++] = entry;
    }
    shorten(charts);
    html_write(charts->stream, "<section id=\"gains\">\n<h2>The gains</h2>\n<p>$</p>\n",
               charts->count ? "The time that this run saved, over all calls of a layer."
                             : "This run made no problem faster.");
    if (charts->count) html_begin_chart(charts->stream, "Layer", "Saved", "Gain");
    const double scale = longest(charts, saved_length);
    for (const struct entry *entry = charts->entries; entry < charts->entries + charts->count; entry++)
        html_chart_row(charts->stream, label_of(charts, entry).text,
                       (struct bar){.saved = entry->problems == 1 ? saved_length(entry) / scale : 0},
                       phrase_seconds(saved_length(entry)).text,
                       phrase_gain(entry->before, entry->after).text);
    if (charts->count) html_end_chart(charts->stream);
    html_write(charts->stream, "</section>\n");
}

convoy_status charts_write(FILE *stream, const struct session *session) {
    struct charts charts = {stream, session, .total = schedule_totals(&session->schedule).after};
    if (charts.total == 0) return CONVOY_OK;
    charts.entries = memory_allocate(session->schedule.count, sizeof *charts.entries);
    if (!charts.entries) return CONVOY_OUT_OF_MEMORY;
    write_time(&charts);
    write_winners(&charts);
    write_gains(&charts);
    memory_free(charts.entries);
    return CONVOY_OK;
}
