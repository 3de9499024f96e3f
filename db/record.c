#include "db/record.h"

#include "base/memory.h"

void record_free(struct record *record) {
    memory_free(record->offered);
    memory_free(record->rows);
}

void records_truncate(struct records *records, size_t count) {
    while (records->count > count) record_free(&records->items[--records->count]);
}

void records_free(struct records *records) {
    records_truncate(records, 0);
    memory_free(records->items);
    records->items = NULL;
}
