/* convoy db prune: deletes the records that this version cannot use. */
#include <inttypes.h>

#include "cli/db/census.h"
#include "frontend/terminal.h"

struct pruning {
    struct upkeep file;
    bool deletes;
    struct census census;
};

static convoy_status prune_record(void *data, const struct record *record, bool sound) {
    struct pruning *pruning = data;
    const bool is_useful = census_count(&pruning->census, record, sound);
    return is_useful || !pruning->deletes ? CONVOY_OK : upkeep_remove(&pruning->file, record);
}

static convoy_status report(const struct db_task *task, const struct census *census) {
    const bool dry_run = task->options->dry_run;
    const int64_t waste = census->stale + census->invalid;
    if (!task->options->json) {
        terminal_print(stdout, STYLE_PLAIN,
                       "%s: %s %" PRId64 " of %s (%" PRId64 " stale, %" PRId64 " invalid).\n", task->path,
                       dry_run ? "would delete" : "deleted", waste,
                       phrase_count(census->records, "record").text, census->stale, census->invalid);
        return CONVOY_OK;
    }
    cJSON *document = json_create();
    json_text(document, "path", task->path);
    census_add_json(document, census);
    json_integer(document, "deleted", dry_run ? 0 : waste);
    return json_print(document);
}

convoy_status db_prune(struct db_task *task) {
    struct pruning pruning = {.deletes = !task->options->dry_run};
    convoy_status status = upkeep_begin(&pruning.file, task->path,
                                        pruning.deletes ? ACCESS_WRITE : ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) status = upkeep_walk(&pruning.file, prune_record, &pruning);
    if (status == CONVOY_OK && pruning.deletes) status = upkeep_compact(&pruning.file);
    status = upkeep_end(&pruning.file, status);
    return status == CONVOY_OK ? report(task, &pruning.census) : status;
}
