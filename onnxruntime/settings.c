#include "onnxruntime/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PREFIX "ep.convoyexecutionprovider."

/* Each word stands for its place, counted from 1. */
static const char find_modes[] =
    "normal, fast, hybrid, fast_hybrid, dynamic_hybrid, trust_verify, trust_verify_full";
static const char enforcements[] = "none, db_update, search, search_db_update, db_clean";
static const char log_levels[] = "none, warning, info, debug";
static const char switches[] = "0, 1, false, true, off, on";

#define OF_CONTEXT(name) #name, offsetof(struct settings, context.name)

static const struct option {
    const char *name;
    size_t offset;
    enum { TEXT, COUNT, WORD, SWITCH } kind;
    const char *words;
} options[] = {
    {OF_CONTEXT(find_mode), WORD, find_modes},
    {OF_CONTEXT(find_enforce), WORD, enforcements},
    {OF_CONTEXT(log_level), WORD, log_levels},
    {OF_CONTEXT(user_db), TEXT, NULL},
    {OF_CONTEXT(system_db), TEXT, NULL},
    {OF_CONTEXT(cache_dir), TEXT, NULL},
    {OF_CONTEXT(solvers), TEXT, NULL},
    {OF_CONTEXT(max_isa), TEXT, NULL},
    {OF_CONTEXT(threads), COUNT, NULL},
    {OF_CONTEXT(deterministic), SWITCH, switches},
    {OF_CONTEXT(allow_winograd), SWITCH, switches},
    {OF_CONTEXT(skip_slow_narrow_solvers), SWITCH, switches},
    {OF_CONTEXT(dynamic_solvers_only), SWITCH, switches},
    {"quantized", offsetof(struct settings, quantized), SWITCH, switches},
};

/* In either case, and with - for _. Gives 0 if it is none of them. */
static int32_t place_of(const char *words, const char *text) {
    char word[32] = "";
    if (strlen(text) >= sizeof word) return 0;
    for (size_t i = 0; text[i]; i++) word[i] = (char)(text[i] == '-' ? '_' : text[i]);
    for (int32_t place = 1; *words; place++) {
        const size_t length = strcspn(words, ",");
        if (length == strlen(word) && strncasecmp(words, word, length) == 0) return place;
        words += length + strspn(words + length, ", ");
    }
    return 0;
}

static int32_t count_of(const char *text) {
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    return *end || count < 1 || count > INT32_MAX ? 0 : (int32_t)count;
}

static ort_status *read_option(const char *name, const char *text, struct settings *settings) {
    const struct option *option = options, *const end = options + sizeof options / sizeof *options;
    while (option < end && strcmp(option->name, name) != 0) option++;
    if (option == end) return failure(CONVOY_INVALID, "there is no provider option called \"%.100s\"", name);
    void *field = (char *)settings + option->offset;
    if (option->kind == TEXT) {
        *(const char **)field = text;
        return NULL;
    }
    int32_t value = option->words ? place_of(option->words, text) : 0;
    if (!value && option->kind != SWITCH) value = count_of(text); /* the context checks its range */
    if (!value)
        return failure(CONVOY_INVALID, "the provider option %s is \"%.100s\", but must be %s%s", name, text,
                       option->words ? "one of " : "a positive number", option->words ? option->words : "");
    *(int32_t *)field = option->kind != SWITCH ? value : value % 2 ? CONVOY_OFF : CONVOY_ON;
    return NULL;
}

static const struct settings defaults = {.context = {.size = sizeof defaults.context, .device = "cpu"}};

void convoy_onnxruntime_check(const char *const *names, const char *const *texts, size_t count, char *message,
                              size_t room) {
    struct settings settings = defaults;
    convoy_context *context = NULL;
    ort_status *status = NULL;
    for (size_t i = 0; i < count && !status; i++) status = read_option(names[i], texts[i], &settings);
    if (!status) status = status_of(convoy_context_create(&settings.context, &context));
    (void)snprintf(message, room, "%s", status ? ort.GetErrorMessage(status) : "");
    convoy_context_destroy(context);
    ort.ReleaseStatus(status);
}

ort_status *settings_read(const struct ort_options *given, struct settings *settings) {
    *settings = defaults;
    ort_status *status = ort.GetSessionOptionsConfigEntries(given, &settings->entries);
    const char *const *keys = NULL, *const *values = NULL;
    size_t count = 0;
    if (!status) ort.GetKeyValuePairs(settings->entries, &keys, &values, &count);
    for (size_t i = 0; i < count && !status; i++) {
        if (strncmp(keys[i], PREFIX, strlen(PREFIX)) == 0)
            status = read_option(keys[i] + strlen(PREFIX), values[i], settings);
        if (strcmp(keys[i], "ep.context_enable") == 0 && strcmp(values[i], "1") == 0)
            status = failure(CONVOY_UNSUPPORTED,
                             "a session with this provider cannot be saved as a context model; "
                             "the find-db keeps what is worth keeping");
    }
    return status;
}

void settings_close(struct settings *settings) { ort.ReleaseKeyValuePairs(settings->entries); }

int32_t settings_log_level(const struct settings *settings) {
    const char *variable = getenv("CONVOY_LOG");
    if (settings->context.log_level || !variable || !*variable) return settings->context.log_level;
    const int32_t level = place_of(log_levels, variable);
    return level ? level : count_of(variable);
}
