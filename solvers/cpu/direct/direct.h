/* Direct convolution as a product whose rows are output pixels, read where they lie in x. The solvers that
 * share this loop nest differ in the microkernel at its centre and in how they pack the filter. */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_DIRECT_H
#define CONVOY_SOLVERS_CPU_DIRECT_DIRECT_H

#include "solvers/cpu/direct/regions.h"
#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/panels.h"
#include "solvers/solver.h"

/* The floats of the filter that a run holds at once when it packs as it goes. */
enum { LATE_PACK_FLOATS = 8 << 10 };

/* The widest slab of a method that has `cancel_zero_point` or `requantize`, and the most sums that wait for
 * the latter. */
enum { DIRECT_MOST_BIASED = 64, DIRECT_WAITING_SUMS = 96 * DIRECT_MOST_BIASED };

enum { GEMM_SLAB_WIDTH = 64 }; /* of cpu.gemm */

struct direct_plan;

struct direct_method {
    void (*kernel)(const struct product *product);
    /* Optional. Gives the i32 bias that cancels what x's zero point adds over some taps. */
    void (*cancel_zero_point)(const struct direct_plan *plan, const struct operands *operands, int64_t group,
                              struct range columns, const struct tap *taps, int64_t tap_count,
                              uint32_t *bias);
    /* For integers with an epilogue. */
    void (*requantize)(const struct requantize *requantize);
    struct panels panels;
    /* The kernel takes all groups in one call, as the columns of one, and x moves along with them. */
    bool across_groups;
    /* Reads the caller's filter and packs a panel at a time on the stack, which needs no workspace. */
    bool packs_late;
    bool sums_in_lanes;                          /* each of which takes only its share of a chunk's steps */
    int64_t chunk_steps, slab_width, block_rows; /* the most of each */
    double cycles_per_step, cycles_per_sum;      /* for one row and all channels */
};

struct direct_plan {
    struct plan base;
    struct direct_method method;
    struct chunking chunks;
    struct slabbing slabs;
    int64_t block_rows, slab_parts, items;
    int64_t readahead_bytes;
    bool keeps_sums; /* of a block and a slab, on the stack, since the kernel cannot requantize them itself */
};

/* The caller then describes the packed filter. */
convoy_status direct_plan_create(const struct request *request, const struct plan_functions *functions,
                                 const struct direct_method *method, struct plan **result);

/* Whether the taps along the width read one contiguous run of x. */
bool direct_joins_taps(const struct problem *problem, enum word word);

void direct_run(const struct plan *plan, const struct operands *operands);

/* Computes some slabs of at most MAX_BLOCK_ROWS pixels, on this thread. For a plan in f32 with a packed
 * filter. */
void direct_run_lines(const struct direct_plan *plan, const struct operands *operands, struct out_lines lines,
                      struct range slabs);

/* Packs the method's panels. */
void direct_pack(const struct plan *plan, const void *w, void *packed, const struct team *team);

#endif
