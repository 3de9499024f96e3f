/* Copies a tensor of ELEMENT to other strides, and to the type TO. A tile passes through shared memory, so
 * that both sides are swept along their fastest axes. */
#include "kernels/gpu/elements.h"

enum { EACH = (1 << COPY_TILE_SHIFT) / BLOCK_THREADS };

/* A thread's elements of a tile: the first, and how far each lies from the one before. */
struct sweep {
    int first[2], step[2];
};

DEVICE struct sweep sweep_along(bool is_second, int shift) {
    const int fast = thread_index() & ((1 << shift) - 1);
    const int slow = thread_index() >> shift;
    const int step = BLOCK_THREADS >> shift;
    const struct sweep sweep = {{is_second ? slow : fast, is_second ? fast : slow},
                                {is_second ? step : 0, is_second ? 0 : step}};
    return sweep;
}

DEVICE bool is_inside(const struct sweep *sweep, int i, const int *sizes) {
    return sweep->first[0] + i * sweep->step[0] < sizes[0] && sweep->first[1] + i * sweep->step[1] < sizes[1];
}

/* Rows are an odd number of sums long, so that a column meets every bank. */
DEVICE int tile_address(const struct sweep *sweep, int i, int shift) {
    return ((sweep->first[1] + i * sweep->step[1]) * ((1 << shift) + 1) + sweep->first[0] +
            i * sweep->step[0]) *
           REAL_BYTES;
}

KERNEL(copy, struct copy_arguments, BLOCK_THREADS, 4) {
    const struct copy_axis *axes = arguments.axes;
    const int shifts[2] = {arguments.shift, COPY_TILE_SHIFT - arguments.shift};
    int sizes[2];
    int block = (int)block_x();
    index64 from = 0;
    index64 to = 0;
    UNROLL for (int a = 0; a < TENSOR_AXES; a++) {
        index64 first = take_digit(&block, axes[a].blocks);
        if (a < 2) {
            first <<= shifts[a];
            sizes[a] =
                axes[a].extent - first < 1 << shifts[a] ? (int)(axes[a].extent - first) : 1 << shifts[a];
        }
        from += first * axes[a].from;
        to += first * axes[a].to;
    }

    const struct sweep in =
        sweep_along(arguments.reads_across, arguments.reads_across ? shifts[1] : shifts[0]);
    from += in.first[0] * axes[0].from + in.first[1] * axes[1].from;
    struct chunk elements[EACH];
    UNROLL for (int i = 0; i < EACH; i++) {
        elements[i] =
            load_global(element_address(arguments.from, from), ELEMENT_BYTES, is_inside(&in, i, sizes));
        from += in.step[0] * axes[0].from + in.step[1] * axes[1].from;
    }
    UNROLL for (int i = 0; i < EACH; i++) {
        const real value = chunk_get(&elements[i], ELEMENT, 0);
        store_shared_reals(tile_address(&in, i, shifts[0]), &value, 1);
    }
    barrier();

    const struct sweep out = sweep_along(false, shifts[0]);
    to += out.first[0] * axes[0].to + out.first[1] * axes[1].to;
    UNROLL for (int i = 0; i < EACH; i++) {
        const struct chunk value = load_shared(tile_address(&out, i, shifts[0]), REAL_BYTES);
        if (is_inside(&out, i, sizes)) store_as(TO, arguments.to, to, chunk_get(&value, REAL, 0));
        to += out.step[1] * axes[1].to;
    }
}
