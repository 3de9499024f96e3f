#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/room.h"

static void *checked(void *memory, double bytes) {
    if (!memory) error_set("could not allocate %.0f bytes", bytes);
    return memory;
}

void *memory_allocate(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1), (double)count * (double)size);
}

static void *allocate_aligned(size_t bytes, size_t alignment) {
    if (room_check((double)bytes) != CONVOY_OK) return NULL;
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) != 0) memory = NULL;
    return checked(memory, (double)bytes);
}

void *memory_allocate_buffer(size_t bytes) { return allocate_aligned(bytes, CACHE_LINE); }

void *memory_allocate_lasting(size_t bytes) {
    enum { HUGE_PAGE = 2 << 20 };
    if (bytes < HUGE_PAGE) return memory_allocate_buffer(bytes);
    void *memory = allocate_aligned(bytes, HUGE_PAGE);
    if (memory) (void)madvise(memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

void *memory_resize(void *items, size_t count, size_t size) {
    return checked(reallocarray(items, count ? count : 1, size), (double)count * (double)size);
}

char *memory_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    const size_t size = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = memory_allocate(size, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void memory_free(void *memory) { free(memory); }
