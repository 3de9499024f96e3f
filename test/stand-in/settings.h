/* What the stand-in drivers, compilers and cuBLAS share: exporting, scripted faults, and a compiled image. */
#ifndef CONVOY_TEST_STAND_IN_SETTINGS_H
#define CONVOY_TEST_STAND_IN_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* Exports this file's function `member` as `symbol`, with the type that the struct `table` gives it. */
#define EXPORT_AS(table, member, symbol) \
    extern EXPORTED __typeof__ (*((struct table *)0)->member)(symbol) __attribute__((alias(#member)));

/* A stand-in is built once for each vendor. */
#ifdef STAND_IN_HIP
#define FOR_VENDOR(cuda, hip) hip
#define EXPORT_EITHER(table, member, cuda, hip) EXPORT_AS(table, member, hip)
#else
#define FOR_VENDOR(cuda, hip) cuda
#define EXPORT_EITHER(table, member, cuda, hip) EXPORT_AS(table, member, cuda)
#endif

enum { ITEM_CAPACITY = 128, LABEL_CAPACITY = 2048 };

/* Copies the item at `index` of a comma-separated variable, or of `usual` if that is unset or empty. */
bool setting_item(const char *variable, const char *usual, int index, char item[ITEM_CAPACITY]);

/* Whether CONVOY_STAND_IN_FAULT has `kind`, alone or as kind:pattern with the pattern somewhere in `label`.
 */
bool fault_is_planted(const char *kind, const char *label);

/* By the first pattern:milliseconds of CONVOY_STAND_IN_CLOCK whose pattern is in `label`. */
double scripted_milliseconds(const char *label);

/* For which an idle stream waits for the host to launch a kernel: CONVOY_STAND_IN_LATENCY. */
double launch_milliseconds(void);

/* A major version: CONVOY_STAND_IN_VERSION, or else the newest that Convoy knows. */
int stand_in_version(void);

/* What a stand-in compiler puts before the emulator's image. */
struct image_header {
    char magic[16];
    char label[LABEL_CAPACITY]; /* the source's name and the options, for patterns to match */
};

#define IMAGE_MAGIC "Convoy stand-in"

#endif
