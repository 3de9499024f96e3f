/* Memory that shows any access outside it, also to masked loads that a sanitizer does not see. One end
 * touches a page that faults, and guard bytes lie at the other. */
#ifndef CONVOY_TEST_SUPPORT_GUARDED_H
#define CONVOY_TEST_SUPPORT_GUARDED_H

#include <stdbool.h>
#include <stddef.h>

struct guarded {
    void *data; /* starts as NaNs, all bits set, and so do the guard bytes */
    size_t size;
    unsigned char *pages;
    size_t pages_size;
};

struct guarded guarded_create(size_t size, bool faults_after_end);
bool guarded_is_intact(const struct guarded *memory);
void guarded_destroy(struct guarded *memory);

#endif
