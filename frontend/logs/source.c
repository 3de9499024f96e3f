#include "frontend/logs/source.h"

#include <inttypes.h>

#include "frontend/terminal.h"
#include "frontend/text.h"

static void add(struct source *source, const struct driver_command *command) {
    for (int i = 0; i < command->count && source->status == CONVOY_OK; i++) {
        source->status = workload_add(source->workload, &command->problems[i], command->calls);
        source->has_content = true;
    }
}

void source_add_held(struct source *source) {
    add(source, &source->held);
    source->held.count = 0;
}

void source_add(struct source *source, const struct driver_command *command) {
    source_add_held(source);
    add(source, command);
}

void source_refuse(struct source *source) {
    struct phrase place = phrase_of("%s", source->name);
    if (source->line > 0) phrase_append(&place, ":%" PRId64, source->line);
    terminal_error("%s: %s", place.text, error_text());
    source->workload->errors++;
    source->has_content = true;
}
