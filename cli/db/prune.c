/* convoy db prune: deletes the records that this version cannot use. */
#include <inttypes.h>

#include "cli/db/scan.h"
#include "frontend/terminal.h"

struct pruning {
    struct db_task *task;
    struct upkeep file;
};

static convoy_status prune_record(void *data, const struct record *record, bool sound) {
    struct pruning *pruning = data;
    const bool is_useful = counts_add(&pruning->task->counts, record, sound);
    if (!is_useful && !pruning->task->options->dry_run) upkeep_remove(&pruning->file, record);
    return CONVOY_OK;
}

convoy_status db_prune(struct db_task *task) {
    const bool deletes = !task->options->dry_run;
    struct pruning pruning = {.task = task};
    convoy_status status =
        upkeep_begin(&pruning.file, task->path, deletes ? ACCESS_WRITE : ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) status = upkeep_walk(&pruning.file, prune_record, &pruning);
    if (status == CONVOY_OK && deletes) status = upkeep_compact(&pruning.file);
    status = upkeep_end(&pruning.file, status);
    if (status != CONVOY_OK) return status;

    const struct record_counts *counts = &task->counts;
    const int64_t waste = counts->stale + counts->invalid;
    json_text(task->document, "path", task->path);
    counts_add_json(task->document, counts);
    json_integer(task->document, "deleted", deletes ? waste : 0);
    terminal_print(stdout, STYLE_PLAIN,
                   "%s: %s %" PRId64 " of %s (%" PRId64 " stale, %" PRId64 " invalid).\n", task->path,
                   deletes ? "deleted" : "would delete", waste, phrase_count(counts->records, "record").text,
                   counts->stale, counts->invalid);
    return CONVOY_OK;
}
