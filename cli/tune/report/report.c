#include "cli/tune/report/report.h"

#include <inttypes.h>
#include <time.h>

#include "api/handles.h"
#include "cli/tune/report/charts.h"
#include "cli/tune/report/html.h"
#include "cli/tune/summary.h"
#include "find/records/scope.h"
#include "frontend/output_file.h"
#include "problem/driver/write.h"

extern const char report_style[]; /* report.css */

static const struct file_kind report_kind = {
    "a report", "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                "<title>Convoy: tuning "};

static struct phrase describe_input(const struct options *options) {
    enum { MOST_FILES = 3 };
    struct phrase phrase = {""};
    if (options->operands.rest > 0) return (struct phrase){"one driver command"};
    for (int i = 0; i < options->operands.count && i < MOST_FILES; i++)
        phrase_append(&phrase, "%s%s", i ? ", " : "",
                      strcmp(options->operands.words[i], "-") == 0 ? "standard input"
                                                                   : options->operands.words[i]);
    if (options->operands.count > MOST_FILES)
        phrase_append(&phrase, " and %d more", options->operands.count - MOST_FILES);
    return phrase;
}

static struct phrase describe_setting(const struct session *session) {
    struct phrase phrase = describe_device_key(device_key_of(&session->job->context->context));
    phrase_append(&phrase, ". Convoy %s", convoy_version());
    char date[32];
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now) && strftime(date, sizeof date, "%F %R UTC", &now))
        phrase_append(&phrase, ", %s", date);
    return phrase;
}

static void write_head(FILE *stream, const struct session *session) {
    const struct phrase input = describe_input(session->job->options);
    (void)fputs(report_kind.start, stream);
    html_write(stream, "$</title>\n", input.text);
    (void)fprintf(stream, "<style>\n%s</style>\n</head>\n", report_style);
    html_write(stream, "<body>\n<header>\n<h1>Tuning $</h1>\n<p>$</p>\n<p>$</p>\n</header>\n", input.text,
               describe_setting(session).text, summary_achieved(session).text);
}

static void write_totals(FILE *stream, const struct session *session) {
    const struct totals totals = schedule_totals(&session->schedule);
    if (totals.calls > 0) {
        const struct phrase tuned =
            phrase_of("%zu of %zu", totals.in_stage[STAGE_TUNED] + totals.in_stage[STAGE_WAS_TUNED],
                      session->schedule.count);
        html_write(
            stream,
            "<dl>\n<div><dt>$, before</dt><dd>$</dd></div>\n<div><dt>After</dt><dd>$</dd></div>\n"
            "<div><dt>Gain</dt><dd>$</dd></div>\n<div><dt>Problems tuned</dt><dd>$</dd></div>\n</dl>\n",
            phrase_count(totals.calls, "call").text, phrase_time(totals.before, totals.has_estimates).text,
            phrase_time(totals.after, totals.has_estimates).text, phrase_total_gain(&totals).text,
            tuned.text);
    }
    if (totals.unreached > 0)
        html_write(stream, "<p class=\"notice\">$</p>\n", summary_unreached(session).text);
    if (session->job->failures > 0)
        html_write(stream, "<p class=\"notice\">$ failed.</p>\n",
                   phrase_count(session->job->failures, "problem").text);
    if (session->job->workload.errors > 0)
        html_write(stream, "<p class=\"notice\">$ in the input.</p>\n",
                   phrase_count(session->job->workload.errors, "error").text);
}

static void write_problem(FILE *stream, const struct session *session, const struct item *item) {
    const struct workload_entry *entry = session_entry(session, item);
    const struct item_words words = summary_words(item);
    html_write(stream, "<tr><th scope=\"row\"><details><summary>$</summary><code>$</code></details></th>",
               session_describe(session, item).text,
               driver_write(&entry->layer, entry->constant_filter, 1).text);
    (void)fprintf(stream, "<td class=\"number\">%" PRId64 "</td>", item->count);
    html_write(stream, "<td class=\"number\">$</td><td class=\"number\">$</td><td class=\"number\">$</td>",
               words.before.text, words.after.text, words.gain.text);
    html_write(stream, "<td>$</td><td>$</td></tr>\n",
               *item->error ? options_reword(item->error).text : words.answer.text, words.change.text);
}

static convoy_status write_page(void *data, FILE *stream) {
    const struct session *session = data;
    write_head(stream, session);
    write_totals(stream, session);
    const convoy_status status = charts_write(stream, session);
    html_write(stream,
               "<section id=\"problems\">\n<h2>Every problem</h2>\n"
               "<p>Times are of one call, and estimates are marked ~. "
               "A layer opens to show its driver line.</p>\n"
               "<div class=\"wide\" tabindex=\"0\"><table>\n"
               "<thead><tr><th>Layer</th><th class=\"number\">Calls</th><th class=\"number\">Before</th>"
               "<th class=\"number\">After</th><th class=\"number\">Gain</th><th>Solver</th>"
               "<th>Change</th></tr></thead>\n<tbody>\n");
    for (size_t i = 0; i < session->schedule.count; i++)
        write_problem(stream, session, &session->schedule.items[i]);
    html_write(stream, "</tbody>\n</table></div>\n</section>\n</body>\n</html>\n");
    return status;
}

convoy_status report_check(const char *path) { return output_file_check(path, report_kind); }

convoy_status report_write(const char *path, const struct session *session) {
    return output_file_write(path, report_kind, write_page, (void *)session);
}
