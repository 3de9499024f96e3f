/* Makes one operation fail, by its number. The linker routes the library's allocations and file operations
 * through injector.c. SQLite's own file operations are failed in test/db/writers_test.c. */
#ifndef CONVOY_TEST_FAULTS_INJECTOR_H
#define CONVOY_TEST_FAULTS_INJECTOR_H

#include <stdbool.h>
#include <stdint.h>

enum fault_kind { FAULT_ALLOCATION, FAULT_SQLITE_ALLOCATION, FAULT_FILE, FAULT_DRIVER };

struct fault {
    enum fault_kind kind;
    int64_t turn; /* from 1; with 0 nothing fails */
    bool lasts;   /* all later operations of the kind fail too */
};

/* Starts the count anew. FAULT_SQLITE_ALLOCATION needs every connection to be closed. */
void fault_plant(struct fault fault);

/* Operations count, and fail, only while the fault is armed. */
void fault_arm(bool armed);

bool fault_has_struck(void);
bool fault_lasts(void);

/* Blocks that the library has allocated, less those that were freed. Only its changes mean anything. */
int64_t live_blocks(void);

#endif
