/* convoy-bench-estimates: the time of each candidate beside its estimate, to fit a machine model to. */
#include <math.h>

#include "api/handles.h"
#include "find/timing/stage.h"
#include "frontend/arguments.h"
#include "frontend/describe.h"
#include "frontend/terminal.h"
#include "frontend/workload.h"
#include "problem/types.h"
#include "solvers/gpu/engine/builds.h"
#include "solvers/recipe.h"

enum { MOST_CANDIDATES = 256, ROUNDS = 3 };

#define FARTHEST_ESTIMATE 4.0 /* that is timed, as a multiple of the best */
#define TURN_SECONDS 200e-6   /* by the estimate; shorter runs are repeated */

struct settings {
    const char *device;
    int dtype;
    int64_t batch;
    bool channels_first, allow_tf32, help;
    struct operand_list files;
};

#define AT(field) .offset = offsetof(struct settings, field)

static const struct option_row options_table[] = {
    {"--device", "NAME", "the default is auto", option_text, AT(device)},
    {"--dtype", "TYPE", "in place of the lines' own", option_name, AT(dtype), .names = dtype_names},
    {"--batch", "N", "likewise", option_integer, AT(batch), 1, INT32_MAX},
    {"--nchw", NULL, "channels-first tensors, in place of channels-last", option_switch, AT(channels_first)},
    {"--tf32", NULL, "allow TF32", option_switch, AT(allow_tf32)},
    {"--help", NULL, "this help", option_switch, AT(help)},
    {0},
};

struct survey {
    const struct context *context;
    struct problem problem;
    struct trial_run {
        struct recipe recipe;
        struct plan *plan;
        struct operands operands;
        int repeats;
    } runs[MOST_CANDIDATES];
    int count;
    double best_estimate;
};

static convoy_status add_recipe(void *data, const struct recipe *recipe) {
    struct survey *survey = data;
    struct plan *plan = NULL;
    const char *reason = NULL;
    if (survey->count == MOST_CANDIDATES || recipe_traits(recipe) & TRAIT_LAST_RESORT) return CONVOY_OK;
    const convoy_status status =
        recipe_plan(recipe, survey->context, &survey->problem, SIZE_MAX, &plan, &reason);
    if (status != CONVOY_OK) return status == CONVOY_UNSUPPORTED ? CONVOY_OK : status;
    survey->runs[survey->count++] = (struct trial_run){*recipe, .plan = plan};
    survey->best_estimate = fmin(survey->best_estimate, plan_seconds(plan));
    return CONVOY_OK;
}

static bool is_worth_timing(const struct survey *survey, const struct trial_run *run) {
    return plan_seconds(run->plan) <= FARTHEST_ESTIMATE * survey->best_estimate;
}

static void repeat(void *data) {
    const struct trial_run *run = data;
    for (int i = 0; i < run->repeats; i++) plan_run(run->plan, &run->operands);
}

static convoy_status time_run(struct stage *stage, struct trial_run *run, const char *label) {
    const struct recipe_text text = recipe_to_text(&run->recipe);
    run->operands = stage->placed.operands;
    run->operands.workspace = stage_allocate(stage, plan_workspace_size(run->plan));
    run->repeats = (int)ceil(TURN_SECONDS / plan_seconds(run->plan));
    stage_spoil(stage);
    double seconds = INFINITY;
    for (int round = 0; round < ROUNDS && stage->stream.status == CONVOY_OK; round++)
        seconds = fmin(seconds, stage_time(stage, repeat, run) / run->repeats);
    const struct check check = stage_check(stage, run->plan->error_bound);
    stage_release(stage, run->operands.workspace);
    if (stage->stream.status != CONVOY_OK) return stage->stream.status;
    if (!check.passed) return FAIL(CONVOY_INVALID, "%s (%s) is wrong", text.solver, text.configuration);
    printf("%s\t%s\t%s\t%.4g\t%.4g\n", label, text.solver, text.configuration, 1e3 * plan_seconds(run->plan),
           1e3 * seconds);
    return CONVOY_OK;
}

static convoy_status survey_layer(const struct context *context, const convoy_problem *layer,
                                  const char *label) {
    static struct survey survey;
    survey = (struct survey){context, .best_estimate = INFINITY};
    convoy_status status = types_check_pass(layer);
    if (status == CONVOY_OK) status = problem_from_public(layer, &survey.problem);
    if (status == CONVOY_OK) status = recipe_walk(context, &survey.problem, add_recipe, &survey);
    struct trial_run *const end = survey.runs + survey.count;
    struct builds builds = {0};
    for (struct trial_run *run = survey.runs; run < end; run++)
        if (is_worth_timing(&survey, run)) builds_add(&builds, run->plan);
    builds_load(&builds, context);

    struct stage stage = {0};
    if (status == CONVOY_OK) status = stage_open(&stage, context, NULL, &survey.problem, 0);
    for (struct trial_run *run = survey.runs; run < end; run++) {
        if (status == CONVOY_OK && is_worth_timing(&survey, run) &&
            plan_load(run->plan, context) == CONVOY_OK)
            status = time_run(&stage, run, label);
        plan_destroy(run->plan);
    }
    stage_close(&stage);
    return status;
}

static bool survey_files(const struct settings *settings, struct context context) {
    context.flags.skip_slow_narrow_solvers = true;
    context.flags.allow_tf32 = settings->allow_tf32;
    struct workload workload = {
        .overrides = {.has_layout = true,
                      .layout = settings->channels_first ? CONVOY_CHANNELS_FIRST : CONVOY_CHANNELS_LAST,
                      .has_batch = settings->batch > 0,
                      .batch = settings->batch,
                      .dtype = (enum convoy_dtype)settings->dtype,
                      .passes = ALL_PASSES}};
    for (int i = 0; i < settings->files.count; i++)
        workload.errors += workload_read_file(&workload, settings->files.words[i]) != CONVOY_OK;
    for (const struct workload_entry *entry = workload.entries; entry < workload.entries + workload.count;
         entry++) {
        const struct phrase label = describe_layer(&entry->layer, false);
        if (survey_layer(&context, &entry->layer, label.text) == CONVOY_OK) continue;
        terminal_error("%s: %s", label.text, error_text());
        workload.errors++;
    }
    const bool is_whole = workload.errors == 0;
    workload_destroy(&workload);
    return is_whole;
}

int main(int argc, char **argv) {
    struct settings settings = {0};
    if (arguments_read(&(struct syntax){.table = options_table}, argc, argv, &settings, &settings.files)) {
        terminal_error("%s (see --help)", error_text());
        return EXIT_USAGE;
    }
    if (settings.help || settings.files.count == 0) {
        (void)puts(
            "usage: convoy-bench-estimates [OPTION...] FILE...\n\nChecks and times the candidates of each "
            "layer's three passes. A line has the layer, the solver, its\nconfiguration, and the estimated "
            "and measured milliseconds.\n");
        arguments_print_help(options_table, 0);
        return settings.help ? EXIT_DONE : EXIT_USAGE;
    }
    const convoy_context_options options = {
        .size = sizeof options, .device = settings.device, .log = terminal_log};
    convoy_context *context = NULL;
    if (convoy_context_create(&options, &context) != CONVOY_OK) terminal_error("%s", error_text());
    const bool is_done = context && survey_files(&settings, context->context);
    convoy_context_destroy(context);
    return is_done && terminal_flush() ? EXIT_DONE : EXIT_FAILED;
}
