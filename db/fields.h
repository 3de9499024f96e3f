/* The fields of a record and of a candidate: their names, their places in the structs and the values that
 * make sense. The columns of a file and the keys of an export both come from these two tables. */
#ifndef CONVOY_DB_FIELDS_H
#define CONVOY_DB_FIELDS_H

#include "db/record.h"

extern const struct name effort_names[]; /* "reduced", "normal", "tuned" */

/* Runs of fields. The first four make up the key, in the order of the index. */
enum field_part {
    PART_LAYER,
    PART_ARCHITECTURE,
    PART_DEVICE,
    PART_SIZE,
    PART_SEARCH,
    PART_DATE,
    PART_CANDIDATE
};

enum field_kind {
    KIND_INTEGER,  /* an int64_t, of at least `least` */
    KIND_EXTENT,   /* likewise, and no larger than a tensor can be */
    KIND_FLAG,     /* 0 or 1 */
    KIND_SECONDS,  /* a positive double */
    KIND_NAME,     /* an enum, as one of `names` */
    KIND_STRIDES,  /* a struct of int64_t, as a text of numbers and commas */
    KIND_TEXT,     /* an array, of at least `least` characters */
    KIND_LONG_TEXT /* a pointer, for memory_free */
};

struct record_field {
    const char *name; /* null at the end of a table */
    enum field_part part;
    enum field_kind kind;
    size_t offset, size;
    int64_t least;
    const struct name *names;
};

extern const struct record_field record_fields[]; /* of struct record */
extern const struct record_field row_fields[];    /* of struct row */

/* A field's value outside its struct. */
struct value {
    enum { VALUE_OTHER, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT } type;
    int64_t integer;
    double real;
    const char *text;
};

/* Room for a text that the struct does not hold as such. */
struct value_buffer {
    char text[6 * sizeof "-9223372036854775808,"];
};

struct value field_get(const struct record_field *field, const void *owner, struct value_buffer *buffer);

/* Refuses a value that makes no sense, with an error that names the field. */
convoy_status field_set(const struct record_field *field, void *owner, struct value value);

#endif
