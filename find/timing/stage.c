#include "find/timing/stage.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/room.h"
#include "context/gpu/stream.h"

static bool is_on_gpu(const struct stage *stage) { return stage->stream.session != NULL; }

static void cut_to_tf32(const struct problem *problem, const struct trial *trial) {
    const uint32_t dropped_bits = (1 << 13) - 1;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        if (problem->types[tensor] != CONVOY_F32) continue;
        float *values = trial->allocations[tensor];
        for (size_t i = 0; i < trial->sizes[tensor] / sizeof *values; i++)
            values[i] = float_of_bits(bits_of_float(values[i]) & ~dropped_bits);
    }
}

/* One period comes from the host, and the device doubles it until the input is full. */
static void place_input(struct stage *stage, int index) {
    char *input = stage->placed.allocations[index];
    const size_t size = stage->placed.sizes[index];
    size_t filled = 0;
    const void *period = trial_first_period(stage->problem, &stage->host, index, &filled);
    gpu_upload(&stage->stream, input, period, filled);
    for (; filled < size; filled *= 2)
        gpu_copy(&stage->stream, input + filled, input, filled < size - filled ? filled : size - filled);
}

static void place_on_gpu(struct stage *stage, const struct context *context) {
    const struct problem *problem = stage->problem;
    struct gpu_stream *stream = &stage->stream;
    struct trial *placed = &stage->placed;
    trial_measure(problem, placed);
    for (int i = 0; i < TRIAL_BUFFERS; i++) placed->allocations[i] = gpu_allocate(stream, placed->sizes[i]);
    if (stream->status == CONVOY_OK) stream->status = trial_create_patterns(problem, &stage->host);
    if (stream->status != CONVOY_OK) return;

    trial_point(problem, placed);
    placed->operands.team = (struct team){.threads = 1, .stream = stream};
    if (context->flags.allow_tf32) cut_to_tf32(problem, &stage->host);
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        if (placed->allocations[i] && !trial_is_result(problem, i)) place_input(stage, i);
    reference_compute_from_patterns(problem, &stage->host.operands, context_team(context), &stage->reference);
}

static void place_on_cpu(struct stage *stage, const struct context *context, double other_bytes) {
    stage->stream.status = room_check(trial_bytes(stage->problem) + other_bytes);
    if (stage->stream.status == CONVOY_OK) stage->stream.status = trial_create(stage->problem, &stage->host);
    if (stage->stream.status != CONVOY_OK) return;
    stage->placed = stage->host;
    stage->placed.operands.team = context_team(context);
    reference_compute(stage->problem, &stage->placed.operands, &stage->reference);
}

convoy_status stage_open(struct stage *stage, const struct context *context, void *stream,
                         const struct problem *problem, double other_bytes) {
    *stage = (struct stage){.problem = problem, .stream = gpu_stream_open(context->gpu.session, stream)};
    if (is_on_gpu(stage))
        place_on_gpu(stage, context);
    else
        place_on_cpu(stage, context, other_bytes);
    if (stage->stream.status != CONVOY_OK) return stage->stream.status;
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

struct reading {
    const volatile char *memory;
    int64_t lines, parts;
};

static void read_part(const void *job, int64_t part, int worker) {
    (void)worker;
    const struct reading *reading = job;
    const struct range lines = range_share(reading->lines, reading->parts, part);
    for (int64_t line = lines.begin; line < lines.end; line++) (void)reading->memory[line * CACHE_LINE];
}

/* Each thread takes a part, as it would of a layer's result. */
static void read_through(const struct stage *stage, const void *memory, size_t bytes) {
    const struct team *team = &stage->placed.operands.team;
    const struct reading reading = {memory, (int64_t)(bytes / CACHE_LINE), team->threads};
    if (memory) team_run(team, reading.parts, read_part, &reading);
}

void stage_chill(struct stage *stage, void *ballast, size_t bytes) {
    if (is_on_gpu(stage))
        gpu_fill(&stage->stream, ballast, 0, bytes);
    else
        read_through(stage, ballast, bytes);
}

void stage_warm(struct stage *stage, void *ballast, size_t bytes, size_t workspace_bytes) {
    const struct trial *placed = &stage->placed;
    const enum tensor result = problem_result(stage->problem),
                      input = result == TENSOR_Y ? TENSOR_X : TENSOR_Y;
    if (is_on_gpu(stage)) {
        gpu_copy(&stage->stream, ballast, placed->allocations[input],
                 bytes < placed->sizes[input] ? bytes : placed->sizes[input]);
        return;
    }
    read_through(stage, placed->operands.workspace, workspace_bytes);
    if (result != TENSOR_W) read_through(stage, placed->allocations[result], placed->sizes[result]);
    read_through(stage, placed->allocations[input], placed->sizes[input]);
}

double stage_time(struct stage *stage, void (*work)(void *data), void *data) {
    if (is_on_gpu(stage)) return gpu_time(&stage->stream, work, data);
    const double start = clock_seconds();
    work(data);
    return clock_seconds() - start;
}

void stage_spoil(struct stage *stage) {
    const struct trial *placed = &stage->placed;
    if (!is_on_gpu(stage)) check_spoil(&stage->reference, &placed->operands);
    for (int i = 0; is_on_gpu(stage) && i < TRIAL_BUFFERS; i++)
        if (trial_is_result(stage->problem, i))
            gpu_fill(&stage->stream, placed->allocations[i], 0xFF, placed->sizes[i]);
}

struct check stage_check(struct stage *stage, double error_bound) {
    return check_compare(&stage->reference, &stage->placed.operands, error_bound);
}
