/* A layer's tensors on a device, as a caller of the API has them. */
#ifndef CONVOY_TEST_GPU_SCENE_H
#define CONVOY_TEST_GPU_SCENE_H

#include "find/timing/stage.h"
#include "test/support/gpu.h"

/* It cannot be moved. Its device is current while it is open, so scenes close in the reverse order. */
struct scene {
    convoy_problem layer;
    struct problem problem;
    struct stage stage;
    convoy_args args;
    void *workspace, *packed_w;
};

/* small_layer() with channels that fill whole vectors. */
convoy_problem aligned_layer(void);

/* Work goes on `stream`, which is one of the context's device. */
void scene_open(struct scene *scene, const convoy_context *context, convoy_problem layer, void *stream);

/* Adds the workspace and, if the plan wants one, a packed filter. */
void scene_equip(struct scene *scene, const convoy_plan *plan);

/* Waits for the stream, and spoils the result again. */
bool scene_is_right(struct scene *scene);

void scene_close(struct scene *scene);

/* The same four steps around one run. */
void assert_computes_on(const convoy_context *context, const convoy_plan *plan, convoy_problem layer);

/* Skip the test, saying why. */
void need_stand_in(void);
void need_devices(int count);

#endif
