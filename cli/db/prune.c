/* convoy db prune: deletes the records that this version cannot use. */
#include <inttypes.h>

#include "cli/db/scan.h"
#include "frontend/terminal.h"

static convoy_status prune_record(void *data, const struct record *record, bool sound) {
    struct db_task *task = data;
    const bool is_useful = db_task_count(task, record, sound);
    if (!is_useful && !task->options->dry_run) upkeep_remove(&task->file, record);
    return CONVOY_OK;
}

convoy_status db_prune(struct db_task *task) {
    const bool deletes = !task->options->dry_run;
    convoy_status status =
        upkeep_begin(&task->file, task->path, deletes ? ACCESS_WRITE : ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) status = upkeep_walk(&task->file, prune_record, task);
    if (status == CONVOY_OK && deletes) status = upkeep_compact(&task->file);
    status = upkeep_end(&task->file, status);
    if (status != CONVOY_OK) return status;

    const int64_t waste = task->stale + task->invalid;
    json_text(task->document, "path", task->path);
    db_task_counts_to_json(task);
    json_integer(task->document, "deleted", deletes ? waste : 0);
    terminal_print(stdout, STYLE_PLAIN,
                   "%s: %s %" PRId64 " of %s (%" PRId64 " stale, %" PRId64 " invalid).\n", task->path,
                   deletes ? "deleted" : "would delete", waste, phrase_count(task->records, "record").text,
                   task->stale, task->invalid);
    return CONVOY_OK;
}
