/* What tests on a GPU share. Such a test is a program that takes a back end, "cuda" or "hip", and runs on
 * whatever driver the loader finds: see convoy_add_gpu_test. Each function fails the test if anything goes
 * wrong. */
#ifndef CONVOY_TEST_SUPPORT_GPU_H
#define CONVOY_TEST_SUPPORT_GPU_H

#include "context/gpu/runtime.h"
#include "context/gpu/stream.h"
#include "test/stand-in/control.h"
#include "test/stand-in/extras.h"
#include "test/support/fixtures.h"

/* The back end under test. */
extern struct rig {
    enum backend backend;
    const struct runtime *runtime;
    struct extra_functions extra;
    const struct stand_in_control *stand_in; /* null on a real driver */
} rig;

/* Fills `rig` from main's arguments, or says why it cannot. */
bool rig_open(int argument_count, char **arguments);

/* A sandbox in which CONVOY_DEVICE is the back end's first device, no search runs out of time, and stand-ins
 * are as they start out. On leaving, nothing may remain allocated or loaded on them. */
int gpu_sandbox_enter(void **state);
int gpu_sandbox_leave(void **state);

#define ON_GPU(test) cmocka_unit_test_setup_teardown(test, gpu_sandbox_enter, gpu_sandbox_leave)

/* Gives the stand-in these devices, such as "sm_90,sm_80". */
void set_stand_in_devices(const char *cuda, const char *hip);

/* Such as "cuda:1". The last four results stay valid. */
const char *device_text(int index);

/* The default stream of a context's device, to be closed. */
struct gpu_stream open_stream(const convoy_context *context);

/* A stream of the current device, with which the default stream does not synchronise. */
void *new_stream(void);

/* A kernel that only the stand-in compilers take. Each of its 64 threads adds 1 to a float. */
struct increment {
    float *values;
};

enum { INCREMENT_THREADS = 64 };

extern const struct gpu_source increment_source;

const struct gpu_kernel *load_increment(const convoy_context *context);
void launch_increment(struct gpu_stream *stream, const struct gpu_kernel *kernel, float *values);

#endif
