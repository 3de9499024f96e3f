/* A program as it was written for release 0.1, whose headers lie beside it. Neither it nor they ever change.
 * It calls every function of libconvoy, and puts each struct at the very end of readable memory, so that a
 * library which touches more than the struct had in this release crashes. */
#define _DEFAULT_SOURCE
#include <convoy_group.h>
#include <convoy_ranks.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void expect(int holds, const char *what, int line) {
    if (holds) return;
    (void)fprintf(stderr, "client.c:%d: %s does not hold; last error: %s\n", line, what, convoy_last_error());
    exit(1);
}

#define EXPECT(condition) expect((condition) != 0, #condition, __LINE__)
#define OK(call) expect((call) == CONVOY_OK, #call, __LINE__)

static void *at_the_edge(const void *object, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - size, object, size);
}

#define NEW(type, ...) ((type *)at_the_edge(&(type){.size = sizeof(type), __VA_ARGS__}, sizeof(type)))
#define RESULT(type) ((type *)at_the_edge(&(type){.size = sizeof(type)}, sizeof(type)))

/* ---- One device ---- */

/* Two images of four values, and one filter of two taps. */
static const float x[8] = {1, 2, 3, 4, -1, -2, -3, -4}, w[2] = {1, 10}, bias[1] = {5};
static const float y[6] = {26, 37, 48, 0, 0, 0};

#define LAYER \
    .spatial_rank = 1, .batch = 2, .in_channels = 1, .out_channels = 1, .in_size = {4}, .filter_size = {2}

static const convoy_problem *forward(void) {
    return NEW(convoy_problem, LAYER, .dtype = CONVOY_F32, .has_bias = 1, .activation = CONVOY_RELU);
}

static int equal(const float *a, const float *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i] != b[i]) return 0;
    return 1;
}

static void ask_about(const convoy_plan *plan) {
    convoy_candidate *candidate = RESULT(convoy_candidate);
    EXPECT(convoy_plan_candidate_count(plan) > 0);
    OK(convoy_plan_candidate(plan, 0, candidate));
    EXPECT(candidate->size == sizeof *candidate && strcmp(candidate->solver, convoy_plan_solver(plan)) == 0);
    EXPECT(candidate->origin == CONVOY_ORIGIN_ESTIMATED && candidate->seconds > 0);
    EXPECT(candidate->workspace_size == convoy_plan_workspace_size(plan));

    convoy_decline *decline = RESULT(convoy_decline);
    EXPECT(convoy_plan_decline_count(plan) > 0);
    OK(convoy_plan_decline(plan, 0, decline));
    EXPECT(decline->solver[0] && decline->reason[0]);
}

static void plan_and_run(convoy_context *context) {
    int64_t size = 0;
    OK(convoy_problem_output_size(forward(), &size));
    EXPECT(size == 3);

    convoy_plan *plan = NULL;
    OK(convoy_plan_create(context, forward(), NEW(convoy_plan_options, .constant_filter = 1), &plan));
    EXPECT(convoy_plan_packed_filter_id(plan) != 0);
    const size_t workspace_size = convoy_plan_workspace_size(plan);
    void *workspace = malloc(workspace_size + 1), *packed_w = malloc(convoy_plan_packed_filter_size(plan));
    float out[6];
    OK(convoy_plan_pack_filter(plan, w, packed_w, NULL));
    OK(convoy_plan_run(plan, NEW(convoy_args, .x = x, .packed_w = packed_w, .bias = bias, .out = out,
                                 .workspace = workspace, .workspace_size = workspace_size)));
    EXPECT(equal(out, y, 6));
    EXPECT(convoy_plan_run(plan, RESULT(convoy_args)) == CONVOY_INVALID);
    ask_about(plan);
    convoy_plan_destroy(plan);
    free(packed_w);
    free(workspace);
}

static void go_backward(convoy_context *context) {
    const float dy[6] = {1, 0, 0, 0, 0, 2};
    float dx[8], dw[2], db;
    OK(convoy_convolve(context, NEW(convoy_problem, LAYER, .dtype = CONVOY_F32, .pass = CONVOY_BACKWARD_DATA),
                       NULL, NEW(convoy_args, .dy = dy, .w = w, .out = dx)));
    EXPECT(equal(dx, (const float[]){1, 10, 0, 0, 0, 0, 2, 20}, 8));
    const convoy_problem *problem =
        NEW(convoy_problem, LAYER, .dtype = CONVOY_F32, .pass = CONVOY_BACKWARD_FILTER, .has_bias = 1);
    for (int call = 0; call < 2; call++)
        OK(convoy_convolve(context, problem, NULL,
                           NEW(convoy_args, .x = x, .dy = dy, .out = dw, .bias_gradient = &db)));
    EXPECT(dw[0] == -5 && dw[1] == -6 && db == 3);

    convoy_counters *counters = RESULT(convoy_counters);
    OK(convoy_context_counters(context, counters));
    EXPECT(counters->searches == 0 && counters->plan_cache_hits == 1);
}

/* This reaches the last fields of convoy_problem and convoy_args. */
static void compute_in_integers(convoy_context *context) {
    const int8_t bytes[8] = {1, 2, 3, 4, 4, 3, 2, 1}, taps[2] = {5, 0}, w_zero = 2;
    const float scale = 2;
    int8_t out[6];
    OK(convoy_convolve(context,
                       NEW(convoy_problem, LAYER, .dtype = CONVOY_I8, .y_dtype = CONVOY_I8, .has_scale = 1,
                           .has_w_zero = 1, .activation = CONVOY_LEAKY_RELU, .leaky_slope = 0.5),
                       NULL,
                       NEW(convoy_args, .x = bytes, .w = taps, .scale = &scale, .out = out, .x_zero = 1,
                           .y_zero = 10, .w_zero = &w_zero)));
    EXPECT(memcmp(out, (const int8_t[]){8, 9, 10, 20, 18, 16}, sizeof out) == 0);
}

/* ---- A group of one ---- */

static convoy_buffer *new_buffer(convoy_group *group, const char *name, const void *bytes, size_t size) {
    convoy_buffer *buffer = NULL;
    void *memory = NULL;
    OK(convoy_buffer_create(group, name, size, &buffer));
    OK(convoy_buffer_write(buffer, CONVOY_HOST, 0, size, &memory));
    OK(convoy_buffer_commit(buffer, memcpy(memory, bytes, size), CONVOY_LATEST));
    return buffer;
}

static void use_a_group(convoy_context *context) {
    convoy_group *group = NULL;
    convoy_group_plan *plan = NULL;
    int64_t first = -1, count = 0;
    OK(convoy_group_create(&context, 1, RESULT(convoy_group_options), &group));
    OK(convoy_group_share(group, 0, 2, &first, &count));
    EXPECT(first == 0 && count == 2);
    OK(convoy_group_plan_create(group, forward(), RESULT(convoy_plan_options), &plan));

    const convoy_group_args *args = NEW(
        convoy_group_args, .x = new_buffer(group, "x", x, sizeof x), .w = new_buffer(group, "w", w, sizeof w),
        .bias = new_buffer(group, "bias", bias, sizeof bias), .out = new_buffer(group, "y", x, sizeof y));
    const void *out = NULL;
    OK(convoy_group_plan_run(plan, args));
    EXPECT(convoy_buffer_version(args->out) == 2);
    OK(convoy_buffer_read(args->out, CONVOY_HOST, 0, sizeof y, CONVOY_LATEST, &out));
    EXPECT(equal(out, y, 6));

    convoy_traffic *traffic = NEW(convoy_traffic, .nccl_sums = 1);
    OK(convoy_group_traffic(group, traffic));
    EXPECT(traffic->uploaded_bytes == 0 && traffic->nccl_sums == 0);
    convoy_buffer_destroy(args->x);
    convoy_buffer_destroy(args->w);
    convoy_buffer_destroy(args->bias);
    convoy_buffer_destroy(args->out);
    convoy_group_plan_destroy(plan);
    convoy_group_destroy(group);
}

/* ---- A job of one rank, on a transport of the program's own ---- */

enum { LETTERS = 16 };

struct post {
    void *letters[LETTERS], *opened;
    size_t sizes[LETTERS], sent, received, closings;
};

static const char *open_post(void *data, int32_t *index, int32_t *count) {
    (void)data;
    *index = 0;
    *count = 1;
    return NULL;
}

static void close_post(void *data, int32_t is_quiet) {
    struct post *post = data;
    EXPECT(is_quiet && post->sent == post->received);
    post->closings++;
    free(post->opened);
}

static const char *send_letter(void *data, int32_t to, const void *bytes, size_t size) {
    struct post *post = data;
    void *letter = malloc(size);
    EXPECT(letter && to == 0 && post->sent - post->received < LETTERS);
    post->letters[post->sent % LETTERS] = memcpy(letter, bytes, size);
    post->sizes[post->sent++ % LETTERS] = size;
    return NULL;
}

static const char *receive_letter(void *data, int32_t *from, const void **bytes, size_t *size) {
    struct post *post = data;
    *from = post->received < post->sent ? 0 : -1;
    if (*from < 0) return NULL;
    free(post->opened);
    *bytes = post->opened = post->letters[post->received % LETTERS];
    *size = post->sizes[post->received++ % LETTERS];
    return NULL;
}

static const char *start_collective(void *data, void *values, int32_t count, int32_t detail) {
    (void)data, (void)values, (void)count, (void)detail;
    return NULL;
}

static const char *test_collective(void *data, int32_t *is_done) {
    (void)data;
    *is_done = 1;
    return NULL;
}

static void use_ranks(convoy_context *context) {
    struct post post = {0};
    convoy_ranks *ranks = NULL;
    OK(convoy_ranks_join(context,
                         NEW(convoy_transport, .data = &post, .open = open_post, .close = close_post,
                             .send = send_letter, .receive = receive_letter, .start_sum = start_collective,
                             .start_broadcast = start_collective, .test = test_collective),
                         NEW(convoy_ranks_options, .stall_seconds = 5, .timeout_seconds = 20), &ranks));
    EXPECT(convoy_ranks_index(ranks) == 0 && convoy_ranks_count(ranks) == 1);

    float value = 7;
    const convoy_values *values = NEW(convoy_values, .data = &value, .count = 1, .dtype = CONVOY_F32);
    convoy_operation *sum = NULL, *other = NULL;
    OK(convoy_ranks_all_reduce(ranks, "sum", values, &sum));
    OK(convoy_ranks_barrier(ranks, "barrier", &other));
    OK(convoy_ranks_poll(ranks));
    OK(convoy_ranks_wait(ranks, other));
    for (int32_t is_done = 0; !is_done;) OK(convoy_ranks_test(ranks, sum, &is_done));
    OK(convoy_ranks_wait(ranks, sum));
    OK(convoy_ranks_broadcast(ranks, "broadcast", values, 0, &other));
    OK(convoy_ranks_wait(ranks, other));
    EXPECT(value == 7);

    const convoy_problem *problem = forward();
    convoy_plan *plan = NULL;
    OK(convoy_ranks_plan(ranks, "plans", &problem, 1, NULL, &plan));
    ask_about(plan);
    convoy_plan_destroy(plan);
    OK(convoy_ranks_leave(ranks));
    EXPECT(post.closings == 1);
}

int main(void) {
    convoy_context *context = NULL;
    OK(convoy_context_create(NEW(convoy_context_options, .device = "cpu", .threads = 1,
                                 .find_mode = CONVOY_FIND_FAST, .allow_winograd = CONVOY_OFF),
                             &context));
    EXPECT(strcmp(convoy_context_device(context), "cpu") == 0);
    plan_and_run(context);
    go_backward(context);
    compute_in_integers(context);
    use_a_group(context);
    use_ranks(context);
    convoy_context_destroy(context);
    (void)printf("release 0.1 on %s: %s\n", convoy_version(), convoy_status_name(CONVOY_OK));
    return 0;
}
