/* convoy db prune: deletes the records that this version cannot use. */
#include <inttypes.h>

#include "cli/db/scan.h"
#include "frontend/terminal.h"

struct pruning {
    struct upkeep file;
    bool deletes;
    struct record_counts counts;
};

static convoy_status prune_record(void *data, const struct record *record, bool sound) {
    struct pruning *pruning = data;
    const bool is_useful = counts_add(&pruning->counts, record, sound);
    return is_useful || !pruning->deletes ? CONVOY_OK : upkeep_remove(&pruning->file, record);
}

static convoy_status report(const struct db_task *task, const struct record_counts *counts) {
    const bool dry_run = task->options->dry_run;
    const int64_t waste = counts->stale + counts->invalid;
    if (!task->options->json) {
        terminal_print(stdout, STYLE_PLAIN,
                       "%s: %s %" PRId64 " of %s (%" PRId64 " stale, %" PRId64 " invalid).\n", task->path,
                       dry_run ? "would delete" : "deleted", waste,
                       phrase_count(counts->records, "record").text, counts->stale, counts->invalid);
        return CONVOY_OK;
    }
    cJSON *document = json_create();
    json_text(document, "path", task->path);
    counts_add_json(document, counts);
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
    return status == CONVOY_OK ? report(task, &pruning.counts) : status;
}
