#include "test/stand-in/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So long that nobody takes it for a speed, and that a search does not run a kernel many times. */
#define USUAL_MILLISECONDS 100.0

bool setting_item(const char *variable, const char *usual, int index, char item[ITEM_CAPACITY]) {
    const char *list = getenv(variable);
    if (!list || !*list) list = usual;
    for (; list && index > 0; index--) {
        list = strchr(list, ',');
        if (list) list++;
    }
    if (list) (void)snprintf(item, ITEM_CAPACITY, "%.*s", (int)strcspn(list, ","), list);
    return list != NULL;
}

bool fault_is_planted(const char *kind, const char *label) {
    char item[ITEM_CAPACITY];
    for (int i = 0; setting_item("CONVOY_STAND_IN_FAULT", NULL, i, item); i++) {
        char *pattern = item;
        if (strcmp(strsep(&pattern, ":"), kind) == 0 && (!pattern || strstr(label, pattern))) return true;
    }
    return false;
}

double scripted_milliseconds(const char *label) {
    char item[ITEM_CAPACITY];
    for (int i = 0; setting_item("CONVOY_STAND_IN_CLOCK", NULL, i, item); i++) {
        char *time = item;
        if (strstr(label, strsep(&time, ":")) && time) return strtod(time, NULL);
    }
    return USUAL_MILLISECONDS;
}

double launch_milliseconds(void) {
    char item[ITEM_CAPACITY];
    (void)setting_item("CONVOY_STAND_IN_LATENCY", "0", 0, item);
    return strtod(item, NULL);
}

int stand_in_version(void) {
    char item[ITEM_CAPACITY];
    (void)setting_item("CONVOY_STAND_IN_VERSION", FOR_VENDOR("13", "7"), 0, item);
    return (int)strtol(item, NULL, 10);
}
