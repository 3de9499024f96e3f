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
    assert_about_backend(convoy(0, "doctor --json"), " back end", "absent", "or later is needed");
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
    static const char cause[] = "NVRTC 13 builds for no device below sm_75, and ";
    spoil_library("libnvrtc.so.12");
    set_stand_in_devices("sm_90,sm_70", "none");
    const struct result *result = convoy(0, "doctor --json");
    assert_finding(result, "cuda:1", "warning", cause);
    assert_finding(result, "self-check", "ok", "gpu.");
    assert_mentions(convoy(1, "run --device cuda:1 " LINE)->err, cause);
    set_stand_in_devices("sm_70", "none");
    unsetenv("CONVOY_DEVICE");
    assert_finding(convoy(0, "doctor --json"), "cuda back end", "absent", cause);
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
                   "--json --rounds 1 --seconds 0 --find-mode fast --device %s %s line.txt", device_text(1),
                   options);
    return program_run(BENCH_PATH, (struct streams){0}, 0, arguments);
}

#define RIVAL "series/0/workloads/0/layers/0/rival/"

/* The stand-in's engine 0 uses tensor cores, 1 does not build, 2 writes nothing, and 4 is the fallback. */
static void the_benchmark_meets_the_fastest_engine_that_is_right(void **state) {
    (void)state;
    setenv("CONVOY_STAND_IN_CLOCK", "cudnn-2:1,cudnn-0:20,cudnn-4:30", 1);
    const struct result *result = bench("--dtype f16");
    assert_mentions(result->err, "none of these figures is a speed");
    if (rig.backend == BACKEND_HIP) {
        assert_json(result, "series/0/speed", "null");
        return;
    }
    assert_json(result, RIVAL "method", "\"engine 0, ranked 1\"");
    assert_json(bench("--dtype f32"), RIVAL "method", "\"engine 4, ranked 4\"");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(doctor_draws_the_peer_matrix),
        ON_GPU(doctor_says_why_a_back_end_is_absent),
        ON_GPU(the_older_version_of_a_driver_serves),
        ON_GPU(a_device_that_cuda_13_drops_gets_cuda_12),
        ON_GPU(without_cuda_12_such_a_device_alone_is_refused),
        ON_GPU(a_gpu_is_tuned_and_the_next_process_times_nothing),
        ON_GPU(a_second_process_compiles_and_times_nothing),
        ON_GPU(a_kernel_that_goes_wrong_later_fails_the_run),
        ON_GPU(the_benchmark_meets_the_fastest_engine_that_is_right),
    };
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
