#include "base/names.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text/append.h"

const char *name_of(const struct name *table, int value) {
    while (table->name && table->value != value) table++;
    return table->name;
}

convoy_status name_parse(const struct name *table, const char *source, const char *text, int *value) {
    for (const struct name *entry = table; entry->name; entry++)
        if (strcasecmp(entry->name, text) == 0) {
            *value = entry->value;
            return CONVOY_OK;
        }
    char valid[512] = "";
    for (const struct name *entry = table; entry->name; entry++)
        APPEND(valid, "%s%s", valid[0] ? ", " : "", entry->name);
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be one of: %s", source, text, valid);
}

bool name_list_next(const char **list, char *item, size_t capacity) {
    const char *start = *list + strspn(*list, ", \t");
    size_t length = strcspn(start, ",");
    *list = start + length;
    while (length > 0 && strchr(" \t", start[length - 1])) length--;
    (void)snprintf(item, capacity, "%.*s", (int)(length < capacity ? length : capacity), start);
    return length > 0;
}
