/* The command line and the benchmark on the stand-ins. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/cli/program.h"
#include "test/support/gpu.h"

#define LINE "conv -n 2 -c 8 -H 7 -W 10 -k 16 -y 3 -x 3 -p 1 -q 1 -I NHWC -f NHWC -O NHWC"

static const char *backend_name(void) { return name_of(backend_names, (int)rig.backend); }

/* The topic is the back end's name and then `rest`. */
static void assert_about_backend(const struct result *result, const char *rest, const char *state,
                                 const char *words) {
    char topic[64];
    (void)snprintf(topic, sizeof topic, "%s%s", backend_name(), rest);
    assert_finding(result, topic, state, words);
}

static void doctor_draws_the_peer_matrix(void **state) {
    (void)state;
    set_stand_in_devices("sm_90,sm_90,sm_80", "gfx942,gfx942,gfx90a");
    assert_about_backend(convoy(0, "doctor --json"), " peers", "ok", "0  1  2   (the mesh is complete)");

    setenv("CONVOY_STAND_IN_PEERS", "7,6,7", 1);
    setenv("CONVOY_PEER_MASK", "0x3", 1);
    const struct result *result = convoy(0, "doctor --json");
    assert_about_backend(result, " back end", "ok", "in use");
    assert_about_backend(result, ":2", "warning", "its times mean nothing");
    assert_about_backend(result, " peers", "ok", "not complete");
    assert_about_backend(result, ":0 reaches", "ok", "x  x  .   (CONVOY_PEER_MASK");
    assert_about_backend(result, ":1 reaches", "ok", ".  x  .   (the driver offers no");
    assert_about_backend(result, ":2 reaches", "ok", ".  .  x");
    assert_finding(result, "self-check", "ok", "gpu.");
}

static void doctor_says_why_a_back_end_is_absent(void **state) {
    (void)state;
    unsetenv("CONVOY_DEVICE");
    set_stand_in_devices("none", "none");
    const struct result *result = convoy(0, "doctor --json");
    assert_about_backend(result, " back end", "absent", "has no device to offer");
    assert_finding(result, "cpu back end", "ok", "in use");

    set_stand_in_devices("", "");
    setenv("CONVOY_STAND_IN_VERSION", "5", 1);
    assert_about_backend(convoy(0, "doctor --json"), " back end", "warning", "or later is needed");
}

static void the_older_version_of_a_driver_serves(void **state) {
    (void)state;
    setenv("CONVOY_STAND_IN_VERSION", rig.backend == BACKEND_CUDA ? "12" : "6", 1);
    assert_json(convoy(0, "run --json " LINE " -F 1"), "problems/0/verified", "true");
}

/* Puts a library that will not do ahead of any of that name, since the machine may have a real one. */
static void spoil_library(const char *name) {
    char path[2 * PATH_MAX];
    assert_int_equal(symlink(STAND_IN_FOLDER "/libnetwork.so", sandbox_path(name)), 0);
    (void)snprintf(path, sizeof path, "%s:%s", sandbox_path(""), STAND_IN_FOLDER);
    setenv("LD_LIBRARY_PATH", path, 1);
}

static void a_device_that_cuda_13_drops_gets_cuda_12(void **state) {
    (void)state;
    if (rig.backend != BACKEND_CUDA) return;
    set_stand_in_devices("sm_90,sm_70", "none");
    assert_json(convoy(0, "run --json --device cuda:1 " LINE " -F 1"), "problems/0/verified", "true");
    assert_finding(convoy(0, "doctor --json"), "cuBLAS", "ok", "");
    spoil_library("libcublas.so.12");
    assert_finding(convoy(0, "doctor --json"), "cuBLAS", "absent", "lacks cublas");
    set_stand_in_devices("sm_90,sm_75", "none");
    assert_finding(convoy(0, "doctor --json"), "cuBLAS", "ok", "");
}

static void without_cuda_12_such_a_device_alone_is_refused(void **state) {
    (void)state;
    if (rig.backend != BACKEND_CUDA) return;
    static const char cause[] = "does not build for sm_70; install the newest NVRTC 12";
    spoil_library("libnvrtc.so.12");
    set_stand_in_devices("sm_90,sm_70", "none");
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "cuda:1", "warning", cause);
    assert_finding(result, "self-check", "ok", "gpu.");
    assert_mentions(convoy(1, "run --device cuda:1 " LINE)->err, cause);
    set_stand_in_devices("sm_70", "none");
    unsetenv("CONVOY_DEVICE");
    assert_finding(convoy(0, "doctor --json"), "cuda back end", "warning", cause);
}

static void a_compiler_from_before_the_device_is_named(void **state) {
    (void)state;
    if (rig.backend != BACKEND_CUDA) return;
    set_stand_in_devices("sm_120", "none");
    setenv("CONVOY_STAND_IN_VERSION", "12", 1);
    assert_mentions(convoy(1, "run " LINE)->err,
                    "sm_120; install the newest NVRTC 12, as with: pip install -U");
}

/* convoy doctor makes several contexts. */
static void assert_auto_says_once(const char *words) {
    const struct result *result = convoy(0, "doctor --json");
    const char *warning = strstr(result->err, " GPU is used: ");
    assert_finding(result, "cpu back end", "ok", "in use");
    assert_int_equal(warning != NULL, words != NULL);
    if (!warning) return;
    assert_mentions(warning, words);
    assert_null(strstr(warning + 1, " GPU is used: "));
}

static void auto_says_once_why_it_passes_over_a_gpu(void **state) {
    (void)state;
    const bool is_cuda = rig.backend == BACKEND_CUDA;
    unsetenv("CONVOY_DEVICE");
    set_stand_in_devices("none", "none");
    assert_auto_says_once(NULL);
    set_stand_in_devices(is_cuda ? "sm_90" : "none", is_cuda ? "none" : "gfx942");
    spoil_library(is_cuda ? "libnvrtc.so.13" : "libhiprtc.so.7");
    assert_auto_says_once(is_cuda ? "pip install -U nvidia-cuda-nvrtc" : "install the hiprtc of ROCm 7");
    setenv("CONVOY_BACKENDS", is_cuda ? "cuda,cpu" : "hip,cpu", 1);
    setenv("CONVOY_STAND_IN_FAULT", "start", 1);
    assert_auto_says_once("could not start");
    setenv("CONVOY_BACKENDS", "cpu", 1);
    assert_auto_says_once(NULL);
}

static void a_gpu_is_tuned_and_the_next_process_times_nothing(void **state) {
    (void)state;
    assert_json(convoy(0, "tune --json --solver gpu.gemm " LINE " -F 1"), "problems/0/state", "\"tuned\"");
    const struct result *result = convoy(0, "run --json --find-mode hybrid --solver gpu.gemm " LINE " -F 1");
    assert_json(result, "stats/timed", "0");
    assert_json(result, "problems/0/verified", "true");
}

static void a_second_process_compiles_and_times_nothing(void **state) {
    (void)state;
    const struct result *first = convoy(0, "run --dtype f16 " LINE " -F 0");
    assert_mentions(first->out, "(a stand-in, whose times mean nothing): 0 from the find-db, 3 searched");
    assert_mentions(first->out, "compiled");
    const struct result *second = convoy(0, "run --json --dtype f16 " LINE " -F 0");
    assert_json(second, "stats/db_hits", "3");
    assert_json(second, "stats/timed", "0");
    assert_json(second, "stats/compiles", "0");
}

static void a_kernel_that_goes_wrong_later_fails_the_run(void **state) {
    (void)state;
    convoy(0, "find " LINE " -F 1");
    setenv("CONVOY_STAND_IN_FAULT", "wrong", 1);
    assert_json(convoy(1, "run --json " LINE " -F 1"), "problems/0/verified", "false");
    setenv("CONVOY_STAND_IN_FAULT", "launch", 1);
    assert_mentions(convoy(1, "run " LINE " -F 1")->err, "could not launch");
}

static const struct result *bench(const char *options) {
    char arguments[256];
    write_text("line.txt", "MIOpenDriver " LINE "\n");
    (void)snprintf(arguments, sizeof arguments,
                   "--rounds 1 --seconds 0 --find-mode fast --device %s %s line.txt", device_text(1),
                   options);
    return program_run(BENCH_PATH, (struct streams){0}, 0, arguments);
}

#define SUBJECT "series/0/workloads/0/layers/0/subject/"
#define RIVAL "series/0/workloads/0/layers/0/rival/"

/* The stand-in's engine 0 uses tensor cores, 1 does not build, 2 writes nothing, and 4 is the fallback. */
static void the_benchmark_meets_the_fastest_engine_that_is_right(void **state) {
    (void)state;
    setenv("CONVOY_STAND_IN_CLOCK", "cudnn-2:1,cudnn-0:20,cudnn-4:30", 1);
    const struct result *result = bench("--dtype f16");
    assert_mentions(result->err, "none of these figures is a speed");
    if (rig.backend == BACKEND_HIP) {
        assert_json(result, RIVAL "ms", "null");
        return;
    }
    assert_json(result, RIVAL "method", "\"engine 0, ranked 1\"");
    assert_json(bench("--dtype f32"), RIVAL "method", "\"engine 4, ranked 4\"");
    result = bench("--dtype f32 --tf32");
    assert_json(result, RIVAL "method", "\"engine 0, ranked 1\"");
    assert_mentions(text_at(result->json, SUBJECT "method"), "gpu.tf32_gemm");
    assert_true(json_at(result->json, SUBJECT "ms")->valuedouble > 0);
    assert_true(json_at(result->json, "series/0/peak_gflops")->valuedouble > 0);
    assert_true(json_at(result->json, "series/0/bytes_per_second")->valuedouble > 0);
}

static void slow_engines_take_little_of_the_benchmarks_time(void **state) {
    (void)state;
    setenv("CONVOY_STAND_IN_CLOCK", "cudnn-0:0.1,cudnn-3:450,cudnn-4:100000", 1);
    setenv("CONVOY_STAND_IN_FAULT", "overtime", 1);
    assert_json(bench("--dtype f16 --rounds 31"), "failures", "0");
}

/* The peak is that of the f32 units. */
static void matrix_units_that_no_kernel_uses_count_for_nothing(void **state) {
    (void)state;
    static const char *const devices[][2] = {{"sm_70", "gfx908"}, {"sm_75", "gfx1030"}};
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        char both[32];
        const char *device = devices[i][rig.backend == BACKEND_HIP];
        (void)snprintf(both, sizeof both, "%s,%s", device, device);
        set_stand_in_devices(both, both);
        const double peak = json_at(bench("--dtype f32")->json, "series/0/peak_gflops")->valuedouble;
        assert_true(json_at(bench("--dtype f16")->json, "series/0/peak_gflops")->valuedouble == peak);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(doctor_draws_the_peer_matrix),
        ON_GPU(doctor_says_why_a_back_end_is_absent),
        ON_GPU(the_older_version_of_a_driver_serves),
        ON_GPU(a_device_that_cuda_13_drops_gets_cuda_12),
        ON_GPU(without_cuda_12_such_a_device_alone_is_refused),
        ON_GPU(a_compiler_from_before_the_device_is_named),
        ON_GPU(auto_says_once_why_it_passes_over_a_gpu),
        ON_GPU(a_gpu_is_tuned_and_the_next_process_times_nothing),
        ON_GPU(a_second_process_compiles_and_times_nothing),
        ON_GPU(a_kernel_that_goes_wrong_later_fails_the_run),
        ON_GPU(the_benchmark_meets_the_fastest_engine_that_is_right),
        ON_GPU(slow_engines_take_little_of_the_benchmarks_time),
        ON_GPU(matrix_units_that_no_kernel_uses_count_for_nothing),
    };
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
