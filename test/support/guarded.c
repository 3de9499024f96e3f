#include "test/support/guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "test/support/sandbox.h"

enum { GUARD = 0xFF, LEAST_GUARD_BYTES = 256 };

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

struct guarded guarded_create(size_t size, bool faults_after_end) {
    const size_t page = page_size();
    struct guarded memory = {.size = size, .pages_size = (size + LEAST_GUARD_BYTES + page - 1) / page * page};
    unsigned char *mapping =
        mmap(NULL, memory.pages_size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(mapping, MAP_FAILED); /* NOLINT(performance-no-int-to-ptr) */
    memory.pages = mapping + page;
    assert_int_equal(mprotect(memory.pages, memory.pages_size, PROT_READ | PROT_WRITE), 0);
    memset(memory.pages, GUARD, memory.pages_size);
    memory.data = memory.pages + (faults_after_end ? memory.pages_size - size : 0);
    return memory;
}

bool guarded_is_intact(const struct guarded *memory) {
    const unsigned char *guard = memory->data == memory->pages ? memory->pages + memory->size : memory->pages;
    for (size_t i = 0; i < memory->pages_size - memory->size; i++)
        if (guard[i] != GUARD) return false;
    return true;
}

void guarded_destroy(struct guarded *memory) {
    munmap(memory->pages - page_size(), memory->pages_size + 2 * page_size());
}
