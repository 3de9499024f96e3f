/* What export and import agree on, besides the tables of fields. An export is
 *
 *     {"application": "convoy", "format": 1, "records": [{FIELDS, "candidates": [{FIELDS}, ...]}, ...]} */
#ifndef CONVOY_CLI_DB_EXPORT_FORMAT_H
#define CONVOY_CLI_DB_EXPORT_FORMAT_H

#include "db/schema.h"

#define EXPORT_APPLICATION "convoy"

/* Most readers of JSON round a larger integer, so it is written as a text of digits. */
#define LARGEST_JSON_INTEGER ((INT64_C(1) << 53) - 1)

#endif
