/* The packed filter of the GEMM-like solvers: [group][panel][tap][in channel][width], where a panel is a run
 * of output channels. The last panel of a group is only as wide as it needs to be, rounded up and
 * zero-filled. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_PANELS_H
#define CONVOY_SOLVERS_CPU_ENGINE_PANELS_H

#include "solvers/plan.h"

struct panels {
    const struct cpu_kernels *kernels;
    int64_t width;
    int64_t granule; /* that the last panel's width is a multiple of */
    enum word word;  /* a step holds as many input channels as this has terms, and the last is zero-filled */
};

/* What the `gemm` kernel reads. */
struct panels panels_for_gemm(const struct cpu_kernels *kernels);

/* What a `word_gemm` kernel reads. */
struct panels panels_for_words(const struct cpu_kernels *kernels, enum word word);

/* The steps of one tap. */
int64_t panels_depth(const struct panels *panels, const struct problem *problem);

/* The floats from one panel to the next, and from one group to the next. */
int64_t panels_stride(const struct panels *panels, const struct problem *problem);
int64_t panels_group_stride(const struct panels *panels, const struct problem *problem);

/* Where the panel lies that starts at an output channel of a group. */
int64_t panels_offset(const struct panels *panels, const struct problem *problem, int64_t group,
                      int64_t column);

/* The width of the panel that starts at an output channel. */
int64_t panels_width_at(const struct panels *panels, const struct problem *problem, int64_t column);

/* Sets the plan's packed_size, packed_id and pack_seconds. */
void panels_describe(const struct panels *panels, const struct context *context, struct plan *plan);

void panels_pack(const struct panels *panels, const struct problem *problem, const void *w, float *packed,
                 const struct team *team);

/* Packs some steps of one panel. They are numbered tap by tap. */
void panels_pack_steps(const struct panels *panels, const struct problem *problem, const void *w,
                       int64_t group, int64_t column, struct range steps, float *to);

/* The cycles that packing one weight takes. */
double panels_cycles_per_weight(const struct problem *problem);

#endif
