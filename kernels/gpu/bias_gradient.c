/* The sum of each channel over a block's pixels. */
#include "kernels/gpu/epilogue.h"

DEVICE struct place place_of(const struct bias_arguments *job, int pixel, int end, int channel) {
    struct place place = {channel * job->channel_stride, job->channel_stride,
                          pixel < end ? job->channels - channel : 0};
    UNROLL for (int a = SPATIAL_AXES - 1; a >= 0; a--) place.offset +=
        take_digit(&pixel, job->extents[a]) * job->strides[a];
    place.offset += pixel * job->batch_stride;
    return place;
}

DEVICE struct run sum_few(const struct bias_arguments *job, int pixel, int step, int end, int channel,
                          bool is_vector) {
    struct run sum = run_of(0);
    UNROLL for (int i = 0; i < BIAS_PIXELS_AT_ONCE; i++) add_run(
        &sum, widen(load_chunk(job->image, place_of(job, pixel + i * step, end, channel), is_vector)));
    return sum;
}

KERNEL(bias_gradient, struct bias_arguments, BLOCK_THREADS, 2) {
    int part = (int)block_x();
    int worker = thread_index();
    const int lanes = arguments.lanes.value;
    const int workers = divide(BLOCK_THREADS, arguments.lanes);
    const int channel =
        (take_digit(&part, arguments.slabs) * lanes + take_digit(&worker, arguments.lanes)) * RUN;
    const int first = part * arguments.block_pixels;
    const int end = least(first + arguments.block_pixels, arguments.pixels);

    struct kahan_run running = {run_of(0), run_of(0)};
    for (int pixel = first + worker; pixel < end && worker < workers;
         pixel += BIAS_PIXELS_AT_ONCE * workers) {
        const struct run few = arguments.is_vector ? sum_few(&arguments, pixel, workers, end, channel, true)
                                                   : sum_few(&arguments, pixel, workers, end, channel, false);
        kahan_add_run(&running, few);
    }

    /* In two rounds, which keeps each sum short. */
    const int middle = least(workers, 16);
    struct run sum = sum_over_threads(&running.total, BLOCK_THREADS, middle * lanes, workers / middle);
    barrier();
    sum = sum_over_threads(&sum, BLOCK_THREADS, lanes, middle);
    const struct place to = {(index64)part * arguments.channels + channel, 1, arguments.channels - channel};
    if (worker == 0) store_run(arguments.epilogue.type, arguments.epilogue.out, to, false, &sum);
}
