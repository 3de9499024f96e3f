/* SplitMix64: repeatable random numbers for trial data and for the choice of samples. */
#ifndef CONVOY_FIND_VERIFY_RANDOM_H
#define CONVOY_FIND_VERIFY_RANDOM_H

#include <stdint.h>

/* The state after so many draws. */
static inline uint64_t splitmix_skip(uint64_t state, uint64_t draws) {
    return state + draws * UINT64_C(0x9e3779b97f4a7c15);
}

/* Any state is a good seed. */
static inline uint64_t splitmix_next(uint64_t *state) {
    uint64_t bits = *state = splitmix_skip(*state, 1);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif
