/* For the instruction sets that cannot mask lanes of 16 bits. */

ALWAYS_INLINE halves halves_load_part(const uint16_t *from, int count) {
    halves part = {0};
    UNROLL for (int i = 0; i < LANES - 1; i++) if (i < count) part[i] = from[i];
    return part;
}

ALWAYS_INLINE void halves_store_part(uint16_t *to, halves part, int count) {
    UNROLL for (int i = 0; i < LANES - 1; i++) if (i < count) to[i] = part[i];
}
