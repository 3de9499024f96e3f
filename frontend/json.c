#include "frontend/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "frontend/terminal.h"
#include "frontend/text.h"

static bool out_of_memory;

static cJSON *attach(cJSON *parent, const char *key, cJSON *item) {
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item)) return item;
    cJSON_Delete(item);
    out_of_memory = true;
    return NULL;
}

cJSON *json_create(void) {
    out_of_memory = false;
    return cJSON_CreateObject();
}

cJSON *json_object(cJSON *parent, const char *key) { return attach(parent, key, cJSON_CreateObject()); }

cJSON *json_array(cJSON *parent, const char *key) { return attach(parent, key, cJSON_CreateArray()); }

void json_text(cJSON *parent, const char *key, const char *text) {
    const cJSON *item = attach(parent, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
    if (item && text) text_sanitize(item->valuestring);
}

void json_integer(cJSON *parent, const char *key, int64_t value) {
    attach(parent, key, cJSON_CreateRaw(phrase_of("%" PRId64, value).text));
}

void json_number(cJSON *parent, const char *key, double value) {
    attach(parent, key,
           isfinite(value) ? cJSON_CreateRaw(phrase_of("%.6g", value).text) : cJSON_CreateNull());
}

void json_exact_number(cJSON *parent, const char *key, double value) {
    attach(parent, key, cJSON_CreateRaw(phrase_of("%.*g", DBL_DECIMAL_DIG, value).text));
}

void json_boolean(cJSON *parent, const char *key, bool value) {
    attach(parent, key, cJSON_CreateBool(value));
}

static convoy_status write_document(cJSON *document, char *(*print)(const cJSON *), FILE *stream) {
    char *text = out_of_memory ? NULL : print(document);
    cJSON_Delete(document);
    if (!text) return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the JSON");
    terminal_end_progress();
    (void)fputs(text, stream);
    cJSON_free(text);
    return CONVOY_OK;
}

convoy_status json_print(cJSON *document) {
    const convoy_status status = write_document(document, cJSON_Print, stdout);
    if (status == CONVOY_OK) (void)putchar('\n');
    return status;
}

convoy_status json_write_compact(cJSON *document, FILE *stream) {
    return write_document(document, cJSON_PrintUnformatted, stream);
}
