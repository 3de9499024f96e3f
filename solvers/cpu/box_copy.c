#include "solvers/cpu/box_copy.h"

#include "base/arithmetic.h"
#include "solvers/cpu/common.h"

enum { FLOATS_PER_ITEM = 16 << 10, CHANNELS_PER_COPY = 32 };

/* An item is a part of one line. */
struct job {
    const struct cpu_kernels *kernels;
    struct box_copy box;
    int64_t part_pixels, parts;
};

static void copy_part(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct box_copy *box = &job->box;
    const struct range pixels = range_part(box->size[WIDTH], job->part_pixels, item % job->parts);
    const int64_t line = item / job->parts;
    const int64_t plane = line / box->size[HEIGHT];
    const struct pixel first = {plane / box->size[DEPTH],
                                {plane % box->size[DEPTH], line % box->size[HEIGHT], pixels.begin}};
    /* Each channel of a channels-first tensor is a stream of its own, and a core follows only so many. */
    const bool transposes = box->from_strides.channel != 1 || box->to_strides.channel != 1;
    const int64_t step = transposes ? CHANNELS_PER_COPY : box->channels;
    for (int64_t c = 0; c < box->channels; c += step)
        job->kernels->copy(&(struct copy){
            .from = box->from + pixel_offset(&box->from_strides, first) + c * box->from_strides.channel,
            .to = box->to + pixel_offset(&box->to_strides, first) + c * box->to_strides.channel,
            .rows = range_count(pixels),
            .columns = min64(step, box->channels - c),
            .from_steps = {box->from_strides.axis[WIDTH], box->from_strides.channel},
            .to_steps = {box->to_strides.axis[WIDTH], box->to_strides.channel}});
}

/* Makes lines longer by joining those that follow one another on both sides. */
static void join_lines(struct box_copy *box) {
    int64_t *from = box->from_strides.axis;
    int64_t *to = box->to_strides.axis;
    for (int a = HEIGHT; a >= 0; a--) {
        if (box->size[WIDTH] == 1) {
            from[WIDTH] = from[a];
            to[WIDTH] = to[a];
        }
        if (from[a] != box->size[WIDTH] * from[WIDTH] || to[a] != box->size[WIDTH] * to[WIDTH]) continue;
        box->size[WIDTH] *= box->size[a];
        box->size[a] = 1;
    }
}

void box_copy_run(const struct cpu_kernels *kernels, const struct box_copy *box, const struct team *team) {
    struct job job = {kernels, *box, round_up(ceil_div(FLOATS_PER_ITEM, box->channels), 64), 0};
    join_lines(&job.box);
    job.parts = ceil_div(job.box.size[WIDTH], job.part_pixels);
    team_run(team, box->images * job.box.size[DEPTH] * job.box.size[HEIGHT] * job.parts, copy_part, &job);
}

double box_copy_seconds(const struct context *context, double floats) {
    return cpu_seconds(context, (struct cost){.cycles = 0.6 * floats,
                                              .bytes = floats * sizeof(float),
                                              .items = (int64_t)(floats / FLOATS_PER_ITEM) + 1});
}
