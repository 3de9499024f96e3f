/* convoy db: picks an action, and the find-db that it works on. */
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "cli/command.h"
#include "cli/db/actions.h"
#include "frontend/terminal.h"

static const struct action {
    const char *name;
    convoy_status (*run)(struct db_task *task);
    enum { TAKES_DB, TAKES_OUTPUT, TAKES_INPUTS } operands;
} actions[] = {{"list", db_list, TAKES_DB},         {"stats", db_stats, TAKES_DB},
               {"export", db_export, TAKES_OUTPUT}, {"import", db_import, TAKES_INPUTS},
               {"merge", db_merge, TAKES_INPUTS},   {"prune", db_prune, TAKES_DB},
               {"check", db_check, TAKES_DB}};

static convoy_status choose_action(const struct options *options, const struct action **action) {
    struct phrase names = {""};
    for (*action = actions; *action < actions + COUNT_OF(actions); ++*action) {
        if (options->operands.count > 0 && strcmp((*action)->name, options->operands.words[0]) == 0)
            return CONVOY_OK;
        phrase_append(&names, "%s%s", *names.text ? ", " : "", (*action)->name);
    }
    if (options->operands.count == 0) return FAIL(CONVOY_INVALID, "give an action: %s", names.text);
    return FAIL(CONVOY_INVALID, "there is no action \"%.100s\"; the actions are %s",
                options->operands.words[0], names.text);
}

static convoy_status take_operands(const struct action *action, struct db_task *task) {
    if (task->options->dry_run && action->run != db_prune)
        return FAIL(CONVOY_INVALID, "only prune takes --dry-run");
    if (action->operands == TAKES_INPUTS)
        return task->file_count > 0 ? CONVOY_OK : FAIL(CONVOY_INVALID, "give the files to %s", action->name);
    const bool names_db = action->operands == TAKES_DB && task->file_count > 0;
    if (task->file_count > 1 || (names_db && task->path))
        return FAIL(CONVOY_INVALID, "%s takes one file at most", action->name);
    if (names_db) task->path = task->files[0];
    return CONVOY_OK;
}

static enum exit_status run_action(const struct action *action, struct db_task *task) {
    task->document = command_begin(task->options);
    const convoy_status status = action->run(task);
    return command_end(task->options, task->document, status, task->errors > 0);
}

/* A context knows where that is. One for the CPU can be had on any machine. */
static enum exit_status run_on_user_db(const struct action *action, struct db_task *task) {
    convoy_context_options options = task->options->context;
    options.device = "cpu";
    convoy_context *context = NULL;
    const convoy_status status = convoy_context_create(&options, &context);
    if (status != CONVOY_OK) return command_refuse(status);
    const struct find_db *db = &context->finder.db;
    task->path = db->file_count > 0 && db->files[0].is_user ? db->files[0].path : NULL;
    task->may_be_absent = true;
    if (!task->path) terminal_error("there is no user db; give --db, or set CONVOY_USER_DB");
    const enum exit_status result = task->path ? run_action(action, task) : EXIT_FAILED;
    convoy_context_destroy(context);
    return result;
}

static enum exit_status start(const struct options *options) {
    struct db_task task = {options, options->db, .files = options->operands.words + 1,
                           .file_count = options->operands.count - 1};
    const struct action *action = NULL;
    if (choose_action(options, &action) != CONVOY_OK || take_operands(action, &task) != CONVOY_OK)
        return command_refuse(CONVOY_INVALID);
    return task.path ? run_action(action, &task) : run_on_user_db(action, &task);
}

const struct command db_command = {
    .name = "db",
    .operands = " ACTION [FILE...]",
    .summary = "list, export, import, merge, prune or check a find-db",
    .description = "Works on one find-db: the user db, unless another is named.\n\n"
                   "  list [DB]        each record, with its winner\n"
                   "  stats [DB]       the records of each device, and the wins of each solver\n"
                   "  export [JSON]    write the records as JSON, by default to standard output\n"
                   "  import JSON...   add the records of exports; - is standard input\n"
                   "  merge DB...      add the records of other find-dbs, keeping the harder search\n"
                   "  prune [DB]       delete the records that are invalid, or stale for this version\n"
                   "  check [DB]       test the file and each record\n\n"
                   "  convoy db merge --db fleet.sqlite node*.sqlite\n"
                   "  convoy db export | ssh other convoy db import -\n",
    .option_groups = OPTIONS_DB,
    .run = start,
};
