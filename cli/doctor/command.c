/* convoy doctor: what this machine offers, how Convoy is set up, and whether it works. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/doctor/findings.h"
#include "cli/measure.h"
#include "context/compiler.h"
#include "context/openblas.h"
#include "db/kernel_cache.h"
#include "db/private_folder.h"
#include "find/mode.h"

/* ---- Variables ---- */

static bool is_ours(const char *name) { return strncmp(name, "CONVOY_", strlen("CONVOY_")) == 0; }

static bool is_for_stand_ins(const char *name) { return strstr(name, "CONVOY_STAND_IN_") == name; }

static void examine_unknown_variables(struct report *report) {
    for (char **entry = environ; *entry; entry++) {
        char name[64];
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        enum variable variable = 0;
        while (variable < VARIABLE_COUNT && strcmp(variable_name(variable), name) != 0) variable++;
        if (is_ours(name) && variable == VARIABLE_COUNT && !is_for_stand_ins(name))
            add_finding(report, name, STATE_WARNING, "Convoy reads no variable of this name");
    }
}

/* Sets the variable, and unsets it again if no context can be made with it. */
static void try_variable(struct report *report, const char *name, const char *value) {
    convoy_context *context = NULL;
    (void)setenv(name, value, 1);
    if (convoy_context_create(NULL, &context) == CONVOY_OK) {
        add_finding(report, name, STATE_OK, "%s", value);
    } else {
        add_finding(report, name, STATE_ERROR, "%s", convoy_last_error());
        (void)unsetenv(name);
    }
    convoy_context_destroy(context);
}

/* Adds the variables to a clean environment one by one. So every bad one is named, and the rest of the report
 * describes the machine without them. */
static convoy_status examine_variables(struct report *report) {
    char *values[VARIABLE_COUNT] = {0};
    convoy_status status = CONVOY_OK;
    for (enum variable variable = 0; variable < VARIABLE_COUNT; variable++) {
        if (!is_ours(variable_name(variable)) || !variable_value(variable)) continue;
        values[variable] = memory_format("%s", variable_value(variable));
        if (!values[variable]) status = CONVOY_OUT_OF_MEMORY;
        (void)unsetenv(variable_name(variable));
    }
    for (enum variable variable = 0; variable < VARIABLE_COUNT; variable++) {
        if (values[variable]) try_variable(report, variable_name(variable), values[variable]);
        memory_free(values[variable]);
    }
    examine_unknown_variables(report);
    /* The self-check is no part of the user's workload. */
    (void)unsetenv(variable_name(VARIABLE_LOG_COMMANDS));
    return status;
}

/* ---- The machine ---- */

static void examine_cpu(struct report *report, const struct context *context) {
    const struct cpu *cpu = &context->cpu;
    add_finding(report, "cpu", STATE_OK, "%s", cpu->model);
    add_finding(report, "caches", STATE_OK, "L1 %s, L2 %s, L3 %s", phrase_bytes((double)cpu->l1_bytes).text,
                phrase_bytes((double)cpu->l2_bytes).text, phrase_bytes((double)cpu->l3_bytes).text);
    add_finding(report, "instruction set", STATE_OK, "%s", cpu->kernels->name);
    add_finding(report, "threads", STATE_OK, "%d", context->threads);
}

static void examine_tools(struct report *report, const struct context *context) {
    const char *absence = compiler_absence(context);
    struct phrase version;
    if (absence)
        add_finding(report, "compiler", STATE_ABSENT, "%s", absence);
    else if (compiler_version(context, version.text, sizeof version.text) == CONVOY_OK)
        add_finding(report, "compiler", STATE_OK, "%s: %s", compiler_path(context), version.text);
    else
        add_finding(report, "compiler", STATE_WARNING, "%s", error_text());
    bool found = false;
    const char *openblas = openblas_describe(context, &found);
    add_finding(report, "OpenBLAS", found ? STATE_OK : STATE_ABSENT, "%s", openblas);
}

/* ---- Files ---- */

/* Whether a file at an absolute path could be written, once the missing folders above it were made. SQLite
 * needs the folder too, for its journal. Sets errno if not. */
static bool is_writable(const char *path) {
    if (access(path, W_OK) != 0 && errno != ENOENT) return false;
    struct path folder;
    (void)snprintf(folder.text, sizeof folder.text, "%s", path);
    for (char *slash; (slash = strrchr(folder.text, '/')) != NULL; *slash = '\0') {
        slash[1] = '\0';
        if (access(folder.text, W_OK) == 0) return true;
        if (errno != ENOENT) break;
    }
    return false;
}

static void examine_db_file(struct report *report, const struct db_file *file) {
    const char *topic = file->is_user ? "user db" : "system db";
    const struct db_report found = find_db_inspect(file);
    if (file->is_user && !is_writable(file->path))
        add_finding(report, topic, STATE_WARNING, "%s: searches cannot be stored: %s", file->path,
                    strerror(errno));
    else if (found.state == DB_SOUND)
        add_finding(report, topic, STATE_OK, "%s: %s", file->path,
                    phrase_count(found.records, "record").text);
    else if (found.state == DB_ABSENT && file->is_user)
        add_finding(report, topic, STATE_OK, "%s: the first search will create it", file->path);
    else
        add_finding(report, topic, STATE_WARNING, "%s: %s", file->path, found.cause);
}

static void examine_find_db(struct report *report, const struct find_db *db) {
    const size_t user_files = db->file_count > 0 && db->files[0].is_user;
    if (user_files == 0)
        add_finding(report, "user db", STATE_WARNING,
                    "there is no home folder; set CONVOY_CACHE_DIR or CONVOY_USER_DB");
    for (size_t i = 0; i < db->file_count; i++) examine_db_file(report, &db->files[i]);
    if (db->file_count == user_files)
        add_finding(report, "system db", STATE_ABSENT, "CONVOY_SYSTEM_DB names none");
}

static void examine_kernel_cache(struct report *report, const struct context *context) {
    const char *folder = context->kernel_cache->folder;
    struct path resolved;
    if (folder && private_folder_open(folder, &resolved))
        add_finding(report, "kernel cache", STATE_OK, "%s", folder);
    else
        add_finding(report, "kernel cache", STATE_WARNING, "kernels are not kept: %s",
                    folder ? error_text() : "there is no home folder; set CONVOY_CACHE_DIR");
}

/* ---- The self-check ---- */

/* A deterministic choice neither reads nor writes the find-db, so even a damaged one stays as it is. */
static void check_a_convolution(struct report *report, convoy_context *context) {
    const convoy_problem layer = {.size = sizeof layer,
                                  .dtype = CONVOY_F32,
                                  .spatial_rank = 2,
                                  .batch = 1,
                                  .in_channels = 16,
                                  .out_channels = 32,
                                  .in_size = {12, 14},
                                  .filter_size = {3, 3},
                                  .x_layout = CONVOY_CHANNELS_LAST,
                                  .w_layout = CONVOY_CHANNELS_LAST,
                                  .y_layout = CONVOY_CHANNELS_LAST};
    const convoy_plan_options options = {.size = sizeof options, .deterministic = CONVOY_ON};
    convoy_plan *plan = NULL;
    struct measurement measurement;
    convoy_status status = convoy_plan_create(context, &layer, &options, &plan);
    if (status == CONVOY_OK) status = measure_plan(plan, &layer, &measurement);
    if (status != CONVOY_OK) /* CONVOY_SOLVERS may have left none that applies */
        add_finding(report, "self-check", status == CONVOY_UNSUPPORTED ? STATE_WARNING : STATE_ERROR, "%s",
                    convoy_last_error());
    else
        add_finding(report, "self-check", measurement.check.passed ? STATE_OK : STATE_ERROR,
                    "%s computed a small convolution with a relative error of %.1e", convoy_plan_solver(plan),
                    measurement.check.error);
    convoy_plan_destroy(plan);
}

static void examine(struct report *report, const struct options *options) {
    add_finding(report, "version", STATE_OK, "%s", convoy_version());
    convoy_context *context = NULL;
    if (examine_variables(report) != CONVOY_OK ||
        convoy_context_create(&options->context, &context) != CONVOY_OK) {
        add_finding(report, "context", STATE_ERROR, "%s", options_reword(error_text()).text);
        convoy_context_options usual = options->context;
        usual.device = NULL;
        if (convoy_context_create(&usual, &context) != CONVOY_OK) return;
    }
    examine_cpu(report, &context->context);
    examine_backends(report, &context->context);
    examine_network(report, &context->context);
    examine_tools(report, &context->context);
    add_finding(report, "find mode", STATE_OK, "%s",
                name_of(find_mode_names, (int)context->finder.settings.mode));
    examine_find_db(report, &context->finder.db);
    examine_kernel_cache(report, &context->context);
    check_a_convolution(report, context);
    convoy_context_destroy(context);
}

static enum exit_status start(const struct options *options) {
    static const struct column columns[] = {{NULL, ALIGN_LEFT}, {NULL, ALIGN_LEFT}, {NULL, ALIGN_LEFT}};
    cJSON *document = command_begin(options);
    struct report report = {json_array(document, "findings"),
                            .table = {columns, .column_count = COUNT_OF(columns)}};
    examine(&report, options);
    json_boolean(document, "ok", !report.has_error);
    return command_end(options, document, table_print(&report.table), report.has_error);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "show what this machine offers and how Convoy is set up, and check that it works",
    .description = "Shows the processor, the GPUs and which of them reach each other, the optional tools,\n"
                   "the find-db, the kernel cache and the CONVOY_ variables that are set, and checks one\n"
                   "small convolution. A bad variable is reported and then left out. The exit status is 1\n"
                   "if there is an error.\n",
    .option_groups = OPTIONS_DEVICE,
    .run = start,
};
