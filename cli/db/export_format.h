/* What export and import agree on, besides the tables of fields. An export is
 *
 *     {"application": "convoy", "format": 1, "records": [{FIELDS, "candidates": [{FIELDS}, ...]}, ...]} */
#ifndef CONVOY_CLI_DB_EXPORT_FORMAT_H
#define CONVOY_CLI_DB_EXPORT_FORMAT_H

#include <cJSON.h>

#include "db/record.h"
#include "db/schema.h"

#define EXPORT_APPLICATION "convoy"

/* Most readers of JSON round a larger integer, so it is written as a text of digits. */
#define LARGEST_JSON_INTEGER ((INT64_C(1) << 53) - 1)

/* Of the text, once it is uncompressed and in UTF-8. That is some 70,000 tuned records, or more of others. */
enum { MAX_EXPORT_BYTES = 512 << 20 };

/* One item of the records. Reading fills a record of zeros, which the caller frees even after a failure. */
void record_to_json(const struct record *record, cJSON *object);
convoy_status record_from_json(const cJSON *object, struct record *record);

#endif
