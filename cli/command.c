#include "cli/command.h"

#include "frontend/terminal.h"

enum exit_status command_fail(void) {
    terminal_error("%s", options_reword(error_text()).text);
    return EXIT_FAILED;
}

enum exit_status command_refuse(convoy_status status) {
    const enum exit_status failed = command_fail();
    return status == CONVOY_INVALID ? EXIT_USAGE : failed;
}

cJSON *command_begin(const struct options *options) {
    if (options->json) terminal_silence_output();
    return options->json ? json_create() : NULL;
}

enum exit_status command_end(const struct options *options, cJSON *document, convoy_status status,
                             bool has_errors) {
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    if (document && !document->child)
        cJSON_Delete(document);
    else if (options->json && json_print(document) != CONVOY_OK)
        return command_fail();
    return status == CONVOY_OK && !has_errors ? EXIT_DONE : EXIT_FAILED;
}
