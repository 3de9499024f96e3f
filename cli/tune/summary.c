#include "cli/tune/summary.h"

#include <inttypes.h>
#include <math.h>

#include "api/buffers.h"
#include "base/arithmetic.h"

#define LEAST_GAIN_SHOWN 0.005

/* ---- Wording ---- */

struct phrase phrase_time(double seconds, bool is_guess) {
    return phrase_of("%s%s", is_guess ? "~" : "", phrase_seconds(seconds).text);
}

struct phrase phrase_gain(double before, double after) {
    return phrase_of("%.2fx", before / after);
}

static bool has_gain(const struct totals *totals) {
    return totals->before > (1 + fmax(totals->uncertainty, LEAST_GAIN_SHOWN)) * totals->after;
}

struct phrase phrase_total_gain(const struct totals *totals) {
    if (!has_gain(totals)) return phrase_of("none");
    return phrase_of("%s ± %.2f", phrase_gain(totals->before, totals->after).text,
                     ceil(100 * totals->uncertainty) / 100);
}

static const char *state_name(const struct item *item) {
    static const char *const names[STAGES] = {[STAGE_TUNED] = "tuned",
                                              [STAGE_WAS_TUNED] = "already tuned",
                                              [STAGE_UNTIMED] = "not timed",
                                              [STAGE_FAILED] = "failed"};
    return item_is_unreached(item) ? "not reached" : names[item->stage];
}

static struct phrase phrase_change(const struct item *item) {
    const struct ranked_candidate *before = &item->before, *after = &item->after;
    if (item->stage != STAGE_TUNED) return phrase_of("%s", state_name(item));
    if (strcmp(before->solver, after->solver) != 0) return phrase_of("was %s", before->solver);
    if (strcmp(before->configuration, after->configuration) == 0) return phrase_of("unchanged");
    return phrase_of("was (%s)", before->configuration);
}

struct item_words summary_words(const struct item *item) {
    struct item_words words = {.change = phrase_change(item)};
    if (!item_has_time(item)) return words;
    words.before = phrase_time(item->before.seconds, item_is_guess(item));
    words.after = phrase_time(item->after.seconds, item_is_guess(item));
    if (item->stage == STAGE_TUNED) words.gain = phrase_gain(item->before.seconds, item->after.seconds);
    words.answer = phrase_of("%s (%s)", item->after.solver, item->after.configuration);
    return words;
}

static double seconds_lost(const struct session *session) {
    return 1e-6 * (double)session->conditions.lost_microseconds;
}

struct phrase summary_achieved(const struct session *session) {
    const struct totals totals = schedule_totals(&session->schedule);
    struct phrase phrase =
        phrase_of("Tuned %s in %s", phrase_count((int64_t)totals.in_stage[STAGE_TUNED], "problem").text,
                  phrase_duration(session->seconds).text);
    if (session->ranks > 1) phrase_append(&phrase, " on %d ranks", session->ranks);
    const size_t earlier = totals.in_stage[STAGE_WAS_TUNED];
    if (earlier) phrase_append(&phrase, "; %zu %s already tuned", earlier, earlier == 1 ? "was" : "were");
    phrase_append(&phrase, ".");
    if (has_gain(&totals))
        phrase_append(&phrase, " Measured afresh, the gain on these layers is %s.",
                      phrase_total_gain(&totals).text);
    else if (totals.in_stage[STAGE_TUNED] > 0)
        phrase_append(&phrase, " There is no gain.");
    if (seconds_lost(session) >= 1)
        phrase_append(&phrase, " Other load cost %s.", phrase_duration(seconds_lost(session)).text);
    return phrase;
}

struct phrase summary_unreached(const struct session *session) {
    static const char *const causes[] = {[ENDING_BUDGET] = "The budget did not reach",
                                         [ENDING_SIGNAL] = "Interrupted before",
                                         [ENDING_UNSTORED] = "Stopped before",
                                         [ENDING_BUSY] = "The machine was too busy for",
                                         [ENDING_LOST_RANK] = "A rank was lost, so rank 0 has no result for"};
    const struct totals totals = schedule_totals(&session->schedule);
    struct phrase phrase =
        phrase_of("%s %s", causes[session->ending], phrase_count((int64_t)totals.unreached, "problem").text);
    if (totals.in_stage[STAGE_UNSEEN] == 0)
        phrase_append(&phrase, ", with %.1f%% of the time, which would take about %s to tune",
                      100 * totals.unreached_seconds / totals.after,
                      phrase_duration(schedule_seconds_needed(&session->schedule) / session->ranks).text);
    phrase_append(&phrase, ". A new run goes on from here.");
    return phrase;
}

/* ---- JSON ---- */

static void add_answer(cJSON *object, const struct ranked_candidate *answer) {
    json_text(object, "solver", answer->solver);
    json_text(object, "configuration", answer->configuration);
    json_text(object, "origin", name_of(origin_names, (int)answer->origin));
    json_number(object, "run_ms", answer->seconds * 1e3);
    json_integer(object, "workspace", (int64_t)workspace_with_slack(answer->workspace_size));
}

static void add_item(struct job *job, const struct workload_entry *entry, const struct item *item) {
    cJSON *object = job_add_problem(job, entry);
    json_text(object, "state", state_name(item));
    json_number(object, "plan_ms", item->seconds * 1e3);
    if (*item->error) json_text(object, "error", options_reword(item->error).text);
    if (!item_has_time(item)) return;
    add_answer(object, &item->after);
    add_answer(json_object(object, "before"), &item->before);
}

static void add_json(const struct session *session) {
    static const char *const endings[] = {
        [ENDING_COMPLETE] = "complete", [ENDING_BUDGET] = "budget", [ENDING_SIGNAL] = "signal",
        [ENDING_UNSTORED] = "unstored", [ENDING_BUSY] = "busy",     [ENDING_LOST_RANK] = "lost rank"};
    struct job *job = session->job;
    for (size_t i = 0; i < session->schedule.count; i++)
        add_item(job, &job->workload.entries[i], &session->schedule.items[i]);
    const struct totals totals = schedule_totals(&session->schedule);
    cJSON *object = json_object(job->document, "tuning");
    json_text(object, "ending", endings[session->ending]);
    json_number(object, "seconds", session->seconds);
    json_integer(object, "ranks", session->ranks);
    json_integer(object, "tuned", (int64_t)totals.in_stage[STAGE_TUNED]);
    json_integer(object, "already_tuned", (int64_t)totals.in_stage[STAGE_WAS_TUNED]);
    json_integer(object, "not_reached", (int64_t)totals.unreached);
    json_number(object, "before_ms", totals.before * 1e3);
    json_number(object, "after_ms", totals.after * 1e3);
    json_number(object, "gain", totals.after > 0 ? totals.before / totals.after : 1);
    json_number(object, "gain_uncertainty", totals.uncertainty);
    json_number(object, "busy_seconds", seconds_lost(session));
}

/* ---- The table ---- */

static void add_row(struct table *table, const struct session *session, const struct item *item) {
    const bool has_gained = item->before.seconds >= (1 + LEAST_GAIN_SHOWN) * item->after.seconds;
    const enum style style = item->stage == STAGE_TUNED ? STYLE_PLAIN : STYLE_DIM;
    const enum style of_change = item->stage == STAGE_FAILED ? STYLE_BAD : style;
    const struct item_words words = summary_words(item);
    table_cell(table, style, "%s", session_describe(session, item).text);
    table_cell(table, style, "%" PRId64, item->count);
    table_cell(table, style, "%s", words.before.text);
    table_cell(table, style, "%s", words.after.text);
    table_cell(table, has_gained ? STYLE_GOOD : style, "%s", words.gain.text);
    table_cell(table, style, "%s", words.answer.text);
    table_cell(table, item_is_unreached(item) ? STYLE_WARNING : of_change, "%s", words.change.text);
}

convoy_status summary_print(const struct session *session) {
    static const struct column columns[] = {
        {"layer", ALIGN_LEFT}, {"count", ALIGN_RIGHT}, {"before", ALIGN_RIGHT}, {"after", ALIGN_RIGHT},
        {"gain", ALIGN_RIGHT}, {"solver", ALIGN_LEFT}, {"change", ALIGN_LEFT}};
    add_json(session);
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    for (size_t i = 0; i < session->schedule.count; i++)
        add_row(&table, session, &session->schedule.items[i]);
    const struct totals totals = schedule_totals(&session->schedule);
    if (totals.calls > 1) {
        table_cell(&table, STYLE_BOLD, "total");
        table_cell(&table, STYLE_BOLD, "%" PRId64, totals.calls);
        table_cell(&table, STYLE_BOLD, "%s", phrase_time(totals.before, totals.has_estimates).text);
        table_cell(&table, STYLE_BOLD, "%s", phrase_time(totals.after, totals.has_estimates).text);
        table_cell(&table, STYLE_BOLD, "%s", phrase_gain(totals.before, totals.after).text);
    }
    const convoy_status status = table_print(&table);
    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(stdout, STYLE_PLAIN, "%s\n", summary_achieved(session).text);
    if (totals.unreached > 0) terminal_print(stdout, STYLE_WARNING, "%s\n", summary_unreached(session).text);
    return status;
}
