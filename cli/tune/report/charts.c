#include "cli/tune/report/charts.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/tune/report/html.h"
#include "cli/tune/summary.h"

enum { MOST_ROWS = 10 };

/* The seconds of all the calls of one problem, or of several. */
struct entry {
    const struct item *item; /* the first of them */
    size_t problems;
    double before, after;
    double rank; /* what the chart is ordered by */
    bool is_guess;
};

/* A chart is a table with a label, a bar and two figures in each row. */
struct chart {
    const struct session *session;
    FILE *stream;
    struct entry *entries; /* room for one for each item */
    size_t count;
    double total; /* seconds, after */
};

/* ---- Entries ---- */

static double spent(const struct entry *entry) { return entry->after; }
static double saved(const struct entry *entry) { return fmax(0, entry->before - entry->after); }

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

/* An entry for each problem whose rank is not 0, or for each winner of those, in falling order. */
static void gather(struct chart *chart, double (*rank)(const struct entry *entry), bool by_winner) {
    const struct item *items = chart->session->schedule.items;
    chart->count = 0;
    for (size_t i = 0; i < chart->session->schedule.count; i++) {
        const double calls = (double)items[i].count;
        const struct entry one = {&items[i], 1, calls * items[i].before.seconds,
                                  calls * items[i].after.seconds, .is_guess = item_is_guess(&items[i])};
        if (rank(&one) == 0) continue;
        struct entry *end = chart->entries + chart->count, *entry = by_winner ? chart->entries : end;
        while (entry < end && strcmp(entry->item->after.solver, items[i].after.solver) != 0) entry++;
        if (entry == end) chart->entries[chart->count++] = (struct entry){.item = &items[i]};
        absorb(entry, one);
        entry->rank = rank(entry);
    }
    qsort(chart->entries, chart->count, sizeof *chart->entries, by_falling_rank);
    /* The problems that would be too many are folded into the last entry. */
    while (!by_winner && chart->count > MOST_ROWS + 1)
        absorb(&chart->entries[MOST_ROWS], chart->entries[--chart->count]);
}

static struct phrase label_of(const struct chart *chart, const struct entry *entry) {
    return entry->problems == 1 ? session_describe(chart->session, entry->item)
                                : phrase_count((int64_t)entry->problems, "other problem");
}

static struct phrase share_of(const struct chart *chart, const struct entry *entry) {
    return phrase_of("%.1f%%", 100 * entry->after / chart->total);
}

/* ---- Markup ---- */

/* Parts of a bar, from the left, as fractions of the chart's width. */
struct bar {
    double solid; /* time that is spent */
    double saved; /* time that no longer is */
    bool is_faint;
};

static void begin_table(const struct chart *chart, const char *label, const char *first, const char *second) {
    html_write(chart->stream,
               "<table class=\"chart\">\n<thead><tr><th>$</th><td></td><th class=\"number\">$</th>"
               "<th class=\"number\">$</th></tr></thead>\n<tbody>\n",
               label, first, second);
}

static void write_part(FILE *stream, const char *kind, double begin, double length) {
    if (length > 0)
        (void)fprintf(stream, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>", kind,
                      100 * begin, 100 * length);
}

/* The figures beside a bar say all that it does, so a screen reader is spared it. */
static void write_row(FILE *stream, const char *label, struct bar bar, const char *first,
                      const char *second) {
    html_write(stream, "<tr><th scope=\"row\">$</th><td><svg aria-hidden=\"true\">", label);
    write_part(stream, bar.is_faint ? "faint" : "solid", 0, bar.solid);
    write_part(stream, "saved", bar.solid, bar.saved);
    html_write(stream, "</svg></td><td class=\"number\">$</td><td class=\"number\">$</td></tr>\n", first,
               second);
}

static void end_section(const struct chart *chart) {
    html_write(chart->stream, chart->count ? "</tbody>\n</table>\n</section>\n" : "</section>\n");
}

/* ---- The charts ---- */

/* The folded entry sets no scale, since it would dwarf the rest. It gets no bar either. */
static void write_time(struct chart *chart) {
    gather(chart, spent, false);
    html_write(chart->stream, "<section id=\"time\">\n<h2>Where the time goes</h2>\n<p class=\"key\">"
                              "<span class=\"solid\">tuned</span> <span class=\"faint\">not reached</span> "
                              "<span class=\"saved\">saved by this run</span></p>\n");
    begin_table(chart, "Layer", "All calls", "Share");
    double scale = 0;
    for (const struct entry *entry = chart->entries; entry < chart->entries + chart->count; entry++)
        if (entry->problems == 1) scale = fmax(scale, spent(entry) + saved(entry));
    for (const struct entry *entry = chart->entries; entry < chart->entries + chart->count; entry++) {
        const struct bar bar = {spent(entry) / scale, saved(entry) / scale, item_is_unreached(entry->item)};
        write_row(chart->stream, label_of(chart, entry).text, entry->problems == 1 ? bar : (struct bar){0},
                  phrase_time(entry->after, entry->is_guess).text, share_of(chart, entry).text);
    }
    end_section(chart);
}

static void write_winners(struct chart *chart) {
    gather(chart, spent, true);
    html_write(chart->stream, "<section id=\"winners\">\n<h2>The winners</h2>\n"
                              "<p>The time that is spent in each solver.</p>\n");
    begin_table(chart, "Solver", "Problems", "Share");
    for (const struct entry *entry = chart->entries; entry < chart->entries + chart->count; entry++)
        write_row(chart->stream, entry->item->after.solver,
                  (struct bar){.solid = spent(entry) / spent(chart->entries)},
                  phrase_of("%zu", entry->problems).text, share_of(chart, entry).text);
    end_section(chart);
}

static void write_gains(struct chart *chart) {
    gather(chart, saved, false);
    html_write(chart->stream, "<section id=\"gains\">\n<h2>The gains</h2>\n<p>$</p>\n",
               chart->count ? "The time that this run saved, over all calls of a layer."
                            : "This run made no problem faster.");
    if (chart->count) begin_table(chart, "Layer", "Saved", "Gain");
    for (const struct entry *entry = chart->entries; entry < chart->entries + chart->count; entry++)
        write_row(chart->stream, label_of(chart, entry).text,
                  (struct bar){.saved = entry->problems == 1 ? saved(entry) / saved(chart->entries) : 0},
                  phrase_seconds(saved(entry)).text, phrase_gain(entry->before, entry->after).text);
    end_section(chart);
}

convoy_status charts_write(FILE *stream, const struct session *session) {
    struct chart chart = {session, stream, .total = schedule_totals(&session->schedule).after};
    if (chart.total == 0) return CONVOY_OK;
    chart.entries = memory_allocate(session->schedule.count, sizeof *chart.entries);
    if (!chart.entries) return CONVOY_OUT_OF_MEMORY;
    write_time(&chart);
    write_winners(&chart);
    write_gains(&chart);
    memory_free(chart.entries);
    return CONVOY_OK;
}
