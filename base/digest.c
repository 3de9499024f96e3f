#include "base/digest.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL /* so that nothing more is needed at run time */
#include <xxhash.h>

struct digest digest_add(struct digest earlier, const void *bytes, size_t count) {
    const XXH128_hash_t parts[] = {XXH3_128bits(earlier.text, DIGEST_LENGTH), XXH3_128bits(bytes, count)};
    const XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    struct digest digest;
    (void)snprintf(digest.text, sizeof digest.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digest;
}
