/* Packs narrow terms into words. */
#include "kernels/cpu/gemm/tile.h"

ALWAYS_INLINE words term_bits(vector v, enum word word) {
    if (word == WORD_BF16) return (words)v >> 16;
    return (words) __builtin_convertvector(v, integers) & (word == WORD_I16 ? 0xFFFF : 0xFF);
}

ALWAYS_INLINE void fold_rows(const struct fold *given, enum word word) {
    const struct fold fold = *given; /* a copy, which the compiler knows that no store changes */
    const int terms = word_terms(word);
    for (int64_t r = 0; r < fold.rows; r++)
        for (int64_t c = 0; c < fold.columns; c += LANES) {
            words folded = {0};
            for (int i = 0; i < terms; i++)
                folded |= term_bits(vector_load(fold.from + (r * terms + i) * fold.step + c), word)
                          << (32 / terms * i);
            vector_store(fold.to + r * fold.step + c, (vector)folded);
        }
}

void KERNEL(fold_bf16)(const struct fold *fold) { fold_rows(fold, WORD_BF16); }
void KERNEL(fold_i16)(const struct fold *fold) { fold_rows(fold, WORD_I16); }
void KERNEL(fold_bytes)(const struct fold *fold) { fold_rows(fold, WORD_BYTES); }
