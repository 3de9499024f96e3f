/* Loading a team's fragments from a stage.
 *
 * Only mma.sync's 16-bit operands have a load that transposes. For the others, a lane reads neighbouring
 * lines of a transposed operand at once and gives each to another tile, so the tiles' lines interleave. */
#ifndef CONVOY_KERNELS_GPU_FRAGMENTS_H
#define CONVOY_KERNELS_GPU_FRAGMENTS_H

#include "kernels/gpu/tile.h"

DEVICE bool is_interleaved(struct operand operand) {
    return operand.is_transposed && !(USES_MMA && ELEMENT_BYTES == 2);
}

/* The line of a team's part of the operand that is line `index` of one of its `tiles`. */
DEVICE int team_line(struct operand operand, int tiles, int tile, int index) {
    if (!is_interleaved(operand)) return tile * SIDE + index;
    if (USES_MMA) return tile / 2 * 2 * SIDE + index % 8 * 4 + tile % 2 * 2 + index / 8;
    const int together = least(tiles, CHUNK_LINES);
    return (tile / together * SIDE + index) * together + tile % together;
}

#if USES_MMA && ELEMENT_BYTES == 2
DEVICE void load_transposed(struct operand operand, int stage, int first, int tiles, int slice,
                            struct chunk *fragments) {
    const int line = first + transposed_fragment_line(operand.is_columns);
    const int term = transposed_fragment_term(operand.is_columns);
    UNROLL for (int tile = 0; tile < tiles; tile++) fragments[tile] =
        load_matrices(operand_address(operand, stage, line, tile * SIDE, term, slice * SLICE_TERMS), true);
}
#elif USES_MMA
/* A lane has lines l / 4 and l / 4 + 8 of a tile, at terms l % 4 and l % 4 + 4. */
DEVICE void load_transposed(struct operand operand, int stage, int first, int tiles, int slice,
                            struct chunk *fragments) {
    UNROLL for (int tile = 0; tile < tiles; tile += 2) UNROLL for (int half = 0; half < 2; half++) {
        const int line = first + team_line(operand, tiles, 0, lane_index() / 4);
        const struct chunk lines =
            load_shared(operand_address(operand, stage, line, team_line(operand, tiles, tile, 0),
                                        lane_index() % 4, slice * SLICE_TERMS + half * 4),
                        CHUNK_BYTES);
        UNROLL for (int i = 0; i < 4; i++) fragments[tile + i / 2]
            .words[operand.is_columns ? i % 2 * 2 + half : half * 2 + i % 2] = lines.words[i];
    }
}
#else
DEVICE void load_transposed(struct operand operand, int stage, int first, int tiles, int slice,
                            struct chunk *fragments) {
    const int together = least(tiles, CHUNK_LINES);
    const int lane_term = fragment_chunk(operand.is_columns) * RUN;
    UNROLL for (int tile = 0; tile < tiles; tile++) fragments[tile] = zero_chunk();
    UNROLL for (int tile = 0; tile < tiles; tile += together)
        UNROLL for (int term = 0; term < RUN; term += TRANSPOSED_LAYERS) {
        const int line = first + team_line(operand, tiles, 0, fragment_line(operand.is_columns));
        const struct chunk lines =
            load_shared(operand_address(operand, stage, line, team_line(operand, tiles, tile, 0), lane_term,
                                        slice * SLICE_TERMS + term),
                        together * TRANSPOSED_LAYERS * ELEMENT_BYTES);
        UNROLL for (int i = 0; i < together * TRANSPOSED_LAYERS; i++)
            chunk_move(&fragments[tile + i / TRANSPOSED_LAYERS], term + i % TRANSPOSED_LAYERS, &lines, i);
    }
}
#endif

/* One slice of the tiles that start at the line `first`. */
DEVICE void load_fragments(struct operand operand, int stage, int first, int tiles, int slice,
                           struct chunk *fragments) {
    if (operand.is_transposed) {
        load_transposed(operand, stage, first, tiles, slice, fragments);
        return;
    }
    const int line = first + fragment_line(operand.is_columns);
    const int term = fragment_chunk(operand.is_columns) * RUN;
    UNROLL for (int tile = 0; tile < tiles; tile++) fragments[tile] =
        load_fragment(operand_address(operand, stage, line, tile * SIDE, term, slice * SLICE_TERMS));
}

#endif
