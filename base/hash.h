/* FNV-1a in 64 bits, for tables and ids. It is no defence against an adversary. */
#ifndef CONVOY_BASE_HASH_H
#define CONVOY_BASE_HASH_H

#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* Includes the terminator, so that ("ab", "c") and ("a", "bc") differ. */
static inline uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, strlen(text) + 1);
}

static inline uint64_t hash_integer(uint64_t hash, int64_t value) {
    return hash_bytes(hash, &value, sizeof value);
}

#endif
