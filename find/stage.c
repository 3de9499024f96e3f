#include "find/stage.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "context/gpu/stream.h"

/* Up to here one copy of all the samples' span is quicker than a copy of each. */
enum { ONE_COPY_BYTES = 8 << 20 };

static bool is_on_gpu(const struct stage *stage) { return stage->stream.session != NULL; }

static void cut_to_tf32(const struct problem *problem, const struct trial *trial) {
    const uint32_t dropped_bits = (1 << 13) - 1;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        if (problem->types[tensor] != CONVOY_F32 || tensor == problem_result(problem)) continue;
        float *values = trial->allocations[tensor];
        for (size_t i = 0; i < trial->sizes[tensor] / sizeof *values; i++)
            values[i] = float_of_bits(bits_of_float(values[i]) & ~dropped_bits);
    }
}

/* The device's memory is asked for first, since a refusal is usual and the host's trial is slow to make. */
static void place_on_gpu(struct stage *stage, const struct context *context, const struct problem *problem) {
    struct gpu_stream *stream = &stage->stream;
    struct trial *placed = &stage->placed;
    trial_measure(problem, placed);
    for (int i = 0; i < TRIAL_BUFFERS; i++) placed->allocations[i] = gpu_allocate(stream, placed->sizes[i]);
    if (stream->status == CONVOY_OK) stream->status = trial_create(problem, &stage->host);
    if (stream->status != CONVOY_OK) return;

    trial_point(problem, placed);
    placed->operands.team = (struct team){.threads = 1, .stream = stream};
    if (context->flags.allow_tf32) cut_to_tf32(problem, &stage->host);
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        if (!trial_is_result(problem, i))
            gpu_upload(stream, placed->allocations[i], stage->host.allocations[i], placed->sizes[i]);
}

static void place_on_cpu(struct stage *stage, const struct context *context, const struct problem *problem,
                         double other_bytes) {
    stage->stream.status = trial_check_room(problem, other_bytes);
    if (stage->stream.status == CONVOY_OK) stage->stream.status = trial_create(problem, &stage->host);
    stage->placed = stage->host;
    stage->placed.operands.team = context_team(context);
}

convoy_status stage_open(struct stage *stage, const struct context *context, void *stream,
                         const struct problem *problem, double other_bytes) {
    *stage = (struct stage){.problem = problem, .stream = gpu_stream_open(context->gpu.session, stream)};
    if (is_on_gpu(stage))
        place_on_gpu(stage, context, problem);
    else
        place_on_cpu(stage, context, problem, other_bytes);
    if (stage->stream.status != CONVOY_OK) return stage->stream.status;
    reference_compute(problem, &stage->host.operands, &stage->reference);
    stage_spoil(stage);
    return gpu_wait(&stage->stream);
}

void stage_close(struct stage *stage) {
    for (int i = 0; is_on_gpu(stage) && i < TRIAL_BUFFERS; i++)
        gpu_release(&stage->stream, stage->placed.allocations[i]);
    (void)gpu_stream_close(&stage->stream);
    trial_destroy(&stage->host);
}

/* Filling it also keeps the host's page faults out of the first run's time. */
void *stage_allocate(struct stage *stage, size_t bytes) {
    if (stage->stream.status != CONVOY_OK) return NULL;
    void *memory = is_on_gpu(stage) ? gpu_allocate(&stage->stream, bytes) : memory_allocate_buffer(bytes);
    if (is_on_gpu(stage))
        gpu_fill(&stage->stream, memory, 0xFF, bytes);
    else if (memory)
        memset(memory, 0xFF, bytes);
    else
        stage->stream.status = CONVOY_OUT_OF_MEMORY;
    return memory;
}

void stage_release(struct stage *stage, void *memory) {
    if (is_on_gpu(stage))
        gpu_release(&stage->stream, memory);
    else
        memory_free(memory);
}

double stage_time(struct stage *stage, void (*work)(void *data), void *data) {
    if (is_on_gpu(stage)) return gpu_time(&stage->stream, work, data);
    const double start = clock_seconds();
    work(data);
    return clock_seconds() - start;
}

void stage_spoil(struct stage *stage) {
    const struct trial *placed = &stage->placed;
    if (!is_on_gpu(stage)) reference_spoil(&stage->reference, &placed->operands);
    for (int i = 0; is_on_gpu(stage) && i < TRIAL_BUFFERS; i++)
        if (trial_is_result(stage->problem, i))
            gpu_fill(&stage->stream, placed->allocations[i], 0xFF, placed->sizes[i]);
}

static void fetch(struct gpu_stream *stream, enum convoy_dtype dtype, void *host, const void *device,
                  struct range span) {
    gpu_download(stream, writable_element_at(dtype, host, span.begin), element_at(dtype, device, span.begin),
                 (size_t)range_count(span) * dtype_size(dtype));
}

static void fetch_samples(struct gpu_stream *stream, const struct samples *samples, void *host,
                          const void *device) {
    if (samples->count == 0) return;
    const struct sample *items = samples->items;
    struct range span = {items[0].offset, items[0].offset + 1};
    for (int s = 1; s < samples->count; s++)
        span = (struct range){min64(span.begin, items[s].offset), max64(span.end, items[s].offset + 1)};
    if ((size_t)range_count(span) * dtype_size(samples->dtype) <= ONE_COPY_BYTES) {
        fetch(stream, samples->dtype, host, device, span);
        return;
    }
    for (int s = 0; s < samples->count; s++)
        fetch(stream, samples->dtype, host, device, (struct range){items[s].offset, items[s].offset + 1});
}

struct check stage_check(struct stage *stage) {
    const struct operands *host = &stage->host.operands, *placed = &stage->placed.operands;
    if (is_on_gpu(stage)) {
        fetch_samples(&stage->stream, &stage->reference.out, host->out, placed->out);
        fetch_samples(&stage->stream, &stage->reference.bias_gradient, host->bias_gradient,
                      placed->bias_gradient);
        (void)gpu_wait(&stage->stream);
    }
    return reference_compare(&stage->reference, host);
}
