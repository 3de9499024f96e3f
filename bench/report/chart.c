#include "bench/report/chart.h"

#include <math.h>
#include <stdarg.h>

#include "base/error.h"

/* In pixels. */
enum {
    CHART_WIDTH = 760,
    MARGIN = 24,
    PLOT_LEFT = 170,
    PLOT_WIDTH = 530,
    PLOT_TOP = 92,
    FOOTER_HEIGHT = 62,
    BAR_HEIGHT = 14,
    BAR_GAP = 2,
    ROW_GAP = 12,
    LEGEND_ITEM_WIDTH = 104,
};

enum { MAX_TICKS = 8 };

/* The chart brings its own background, so it stays legible on a page whose theme is not the system's. */
static const char STYLE[] =
    "<style>\n"
    "text{font:13px -apple-system,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2328}\n"
    ".title{font-size:17px;font-weight:600}.mean{font-weight:600}.end{text-anchor:end}\n"
    ".note,.tick{font-size:12px;fill:#59636e}.tick{text-anchor:middle}\n"
    ".value{font-size:12px;paint-order:stroke;stroke:#fff;stroke-width:6}\n"
    ".card{fill:#fff;stroke:#d1d9e0}.grid{stroke:#e4e8ec}\n"
    ".par{stroke:#1f2328;stroke-width:1.5}.series0{fill:#1f6feb}.series1{fill:#f0a03c}\n"
    "@media (prefers-color-scheme:dark){\n"
    "text{fill:#e6edf3}.note,.tick{fill:#9198a1}.card{fill:#0d1117;stroke:#3d444d}.value{stroke:#0d1117}\n"
    ".grid{stroke:#262c36}.par{stroke:#e6edf3}.series0{fill:#4493f8}}\n"
    "</style>\n";

struct chart {
    const struct results *results;
    FILE *out;
    int row_height, plot_bottom;
    double tick_step;
    int ticks; /* after the one at 0; the last is at the plot's right edge */
};

/* Writes a text element. `classes` are those of STYLE. */
PRINTF_LIKE(5)
static void put_text(FILE *out, double x, double y, const char *classes, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    (void)fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    for (const char *c = text; *c; c++) {
        if (*c == '&' || *c == '<' || *c == '>')
            (void)fprintf(out, "&#%d;", *c);
        else
            (void)fputc(*c, out);
    }
    (void)fputs("</text>\n", out);
}

static void put_box(FILE *out, double x, double y, double width, const char *classes) {
    (void)fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" class=\"%s\"/>\n", x, y,
                  width, BAR_HEIGHT, classes);
}

static void put_upright(const struct chart *chart, double x, const char *classes) {
    (void)fprintf(chart->out, "<path d=\"M%.1f %dV%d\" class=\"%s\"/>\n", x, PLOT_TOP, chart->plot_bottom,
                  classes);
}

static const char *series_class(int series) { return series == 0 ? "series0" : "series1"; }

static double x_of(const struct chart *chart, double speed) {
    return PLOT_LEFT + PLOT_WIDTH * speed / (chart->tick_step * chart->ticks);
}

static struct chart lay_out(const struct results *results, FILE *out) {
    struct chart chart = {.results = results, .out = out, .tick_step = 0.25};
    chart.row_height = results->series_count * (BAR_HEIGHT + BAR_GAP) - BAR_GAP + ROW_GAP;
    chart.plot_bottom = PLOT_TOP + (int)summary_rows(results) * chart.row_height;

    double longest = 1;
    for (size_t row = 0; row < summary_rows(results); row++)
        for (int series = 0; series < results->series_count; series++)
            longest =
                fmax(longest, workload_score(results, summary_row(results, row), series, ANY_PASS).speed);
    while (longest > MAX_TICKS * chart.tick_step) chart.tick_step *= 2;
    chart.ticks = (int)ceil(longest / chart.tick_step);
    return chart;
}

static void draw_heading(const struct results *results, FILE *out) {
    put_text(out, MARGIN, 36, "title", "%s's speed over %s's", results->names[SUBJECT],
             results->names[RIVAL]);
    put_text(out, MARGIN, 57, "note", "Longer is faster: %s", results_describe(results).text);
    for (int series = 0; series < results->series_count; series++) {
        const int x = CHART_WIDTH - (results->series_count - series) * LEGEND_ITEM_WIDTH - MARGIN / 2;
        put_box(out, x, 24, BAR_HEIGHT, series_class(series));
        put_text(out, x + BAR_HEIGHT + 6, 36, "", "%s", results_place(results, series).text);
    }
}

static void draw_grid(const struct chart *chart) {
    for (int tick = 0; tick <= chart->ticks; tick++) {
        const double speed = tick * chart->tick_step;
        put_upright(chart, x_of(chart, speed), "grid");
        put_text(chart->out, x_of(chart, speed), chart->plot_bottom + 17, "tick", "%g×", speed);
    }
}

/* A value stands at the end of its bar, or past the line at 1 if that would cross it. */
static void draw_row(const struct chart *chart, const struct workload_result *workload, int top) {
    enum { VALUE_WIDTH = 36 };
    put_text(chart->out, PLOT_LEFT - 10, top + 0.5 * chart->row_height + 4, workload ? "end" : "end mean",
             "%s", workload ? workload->name : "geometric mean");
    for (int series = 0; series < chart->results->series_count; series++) {
        const double speed = workload_score(chart->results, workload, series, ANY_PASS).speed;
        const int y = top + ROW_GAP / 2 + series * (BAR_HEIGHT + BAR_GAP);
        if (isnan(speed)) {
            put_text(chart->out, PLOT_LEFT + 5, y + BAR_HEIGHT - 3, "note", "no rival");
            continue;
        }
        const double end = x_of(chart, speed), par = x_of(chart, 1);
        put_box(chart->out, PLOT_LEFT, y, end - PLOT_LEFT, series_class(series));
        put_text(chart->out, (end < par && end + VALUE_WIDTH > par ? par : end) + 5, y + BAR_HEIGHT - 3,
                 workload ? "value" : "value mean", "%.2f", speed);
    }
}

void chart_write(const struct results *results, FILE *out) {
    const struct chart chart = lay_out(results, out);
    const int height = chart.plot_bottom + FOOTER_HEIGHT;
    (void)fprintf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\">\n%s"
                  "<rect x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" rx=\"8\" class=\"card\"/>\n",
                  CHART_WIDTH, height, CHART_WIDTH, height, STYLE, CHART_WIDTH - 1, height - 1);
    draw_heading(results, out);
    draw_grid(&chart);
    for (size_t row = 0; row < summary_rows(results); row++)
        draw_row(&chart, summary_row(results, row), PLOT_TOP + (int)row * chart.row_height);
    put_upright(&chart, x_of(&chart, 1), "par");
    put_text(out, x_of(&chart, 1), PLOT_TOP - 7, "tick", "%s", results->names[RIVAL]);
    put_text(out, MARGIN, height - 17, "note", "%s %s and %s %s on %s", results->names[SUBJECT],
             results->versions[SUBJECT], results->names[RIVAL], results->versions[RIVAL], results->processor);
    (void)fputs("</svg>\n", out);
}
