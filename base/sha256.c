#include "base/sha256.h"

#include <stdio.h>
#include <string.h>

enum { ROUNDS = 64 };

/* The fractions of the cube roots of the first 64 primes. */
static const uint32_t round_constants[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

/* The fractions of the square roots of the first 8 primes. */
struct sha256 sha256_start(void) {
    return (struct sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                                     0x1f83d9ab, 0x5be0cd19}};
}

static uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

static void expand(const unsigned char *block, uint32_t words[ROUNDS]) {
    for (int i = 0; i < 16; i++, block += 4)
        words[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (int i = 16; i < ROUNDS; i++) {
        const uint32_t far = words[i - 15];
        const uint32_t near = words[i - 2];
        words[i] = words[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + words[i - 7] +
                   (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
}

static void compress(struct sha256 *hash) {
    enum { A, B, C, D, E, F, G, H, VARIABLES }; /* as the standard names them */
    uint32_t words[ROUNDS];
    uint32_t v[VARIABLES];
    expand(hash->block, words);
    memcpy(v, hash->state, sizeof v);
    for (int i = 0; i < ROUNDS; i++) {
        const uint32_t choice = (v[E] & v[F]) ^ (~v[E] & v[G]);
        const uint32_t majority = (v[A] & v[B]) ^ (v[A] & v[C]) ^ (v[B] & v[C]);
        const uint32_t first = v[H] + (rotate(v[E], 6) ^ rotate(v[E], 11) ^ rotate(v[E], 25)) + choice +
                               round_constants[i] + words[i];
        const uint32_t second = (rotate(v[A], 2) ^ rotate(v[A], 13) ^ rotate(v[A], 22)) + majority;
        for (int j = H; j > A; j--) v[j] = v[j - 1];
        v[E] += first;
        v[A] = first + second;
    }
    for (int i = 0; i < VARIABLES; i++) hash->state[i] += v[i];
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hash->block[hash->count++ % sizeof hash->block] = ((const unsigned char *)bytes)[i];
        if (hash->count % sizeof hash->block == 0) compress(hash);
    }
}

struct digest sha256_finish(struct sha256 hash) {
    const uint64_t bits = 8 * hash.count;
    sha256_add(&hash, &(unsigned char){0x80}, 1);
    while ((hash.count + sizeof bits) % sizeof hash.block != 0) sha256_add(&hash, &(unsigned char){0}, 1);
    for (int shift = 56; shift >= 0; shift -= 8)
        sha256_add(&hash, &(unsigned char){(unsigned char)(bits >> shift)}, 1);

    struct digest digest;
    for (size_t i = 0; i < 8; i++) (void)snprintf(digest.text + 8 * i, 9, "%08x", (unsigned)hash.state[i]);
    return digest;
}
