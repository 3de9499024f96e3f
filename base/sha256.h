/* SHA-256 (FIPS 180-4), for names that must never collide. */
#ifndef CONVOY_BASE_SHA256_H
#define CONVOY_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

struct sha256 {
    uint32_t state[8];
    uint64_t count; /* of the bytes added */
    unsigned char block[64];
};

enum { DIGEST_LENGTH = 64 };

struct digest {
    char text[DIGEST_LENGTH + 1]; /* in lower-case hexadecimal */
};

struct sha256 sha256_start(void);
void sha256_add(struct sha256 *hash, const void *bytes, size_t count);
struct digest sha256_finish(struct sha256 hash);

#endif
