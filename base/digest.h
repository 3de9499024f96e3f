/* Names for contents, in 128 bits of XXH3: too many to collide by chance, but no defence against an
 * adversary. */
#ifndef CONVOY_BASE_DIGEST_H
#define CONVOY_BASE_DIGEST_H

#include <stddef.h>

enum { DIGEST_LENGTH = 32 };

struct digest {
    char text[DIGEST_LENGTH + 1]; /* in lower-case hexadecimal; all zeros before the first part */
};

/* The digest of one more part. The parts' bounds count, so ("ab", "c") and ("a", "bc") differ. */
struct digest digest_add(struct digest earlier, const void *bytes, size_t count);

#endif
