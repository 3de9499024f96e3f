#include "test/faults/sweep.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

#include "base/folder.h"

convoy_problem tiny_layer(enum convoy_pass pass) {
    convoy_problem layer = small_layer();
    layer.pass = (int32_t)pass;
    layer.batch = 3;
    layer.in_channels = layer.out_channels = 2;
    layer.in_size[0] = 1;
    layer.in_size[1] = 2;
    return layer;
}

struct holdings {
    int64_t blocks, sqlite_bytes, files;
    struct stand_in_counters device;
};

static struct holdings count_holdings(void) {
    struct holdings holdings = {
        .blocks = live_blocks(), .sqlite_bytes = sqlite3_memory_used(), .files = count_open_files()};
    if (rig.stand_in) holdings.device = rig.stand_in->counters();
    return holdings;
}

static void assert_unchanged(const struct holdings *before) {
    const struct holdings after = count_holdings();
    assert_int_equal(after.blocks, before->blocks);
    assert_int_equal(after.sqlite_bytes, before->sqlite_bytes);
    assert_int_equal(after.files, before->files);
    assert_int_equal(after.device.live_allocations, before->device.live_allocations);
    assert_int_equal(after.device.live_modules, before->device.live_modules);
    assert_int_equal(after.device.live_communicators, before->device.live_communicators);
}

/* Whether the fault struck. */
static bool take_tour(const struct sweep *sweep, const struct setting *setting, struct fault fault) {
    if (sweep->forget) folder_remove(sandbox_path(sweep->forget));
    fault_plant(fault);
    sweep->tour(setting);
    return fault_has_struck();
}

void sweep_run(const struct sweep *sweep) {
    struct scene scene;
    struct setting setting = {.scene = &scene, .kind = sweep->kind};
    memcpy(setting.devices, sweep->devices, sizeof setting.devices);
    fault_plant((struct fault){.kind = sweep->kind});
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = sweep->devices[0], .threads = 1));
    scene_open(&scene, context, sweep->layer, NULL);

    /* What a process loads only once is no leak. */
    (void)take_tour(sweep, &setting, (struct fault){.kind = sweep->kind});
    const struct holdings before = count_holdings();
    for (int lasts = 0; lasts < 2; lasts++) {
        struct fault fault = {sweep->kind, 0, lasts};
        for (bool has_struck = true; has_struck; assert_unchanged(&before)) {
            fault.turn++;
            has_struck = take_tour(sweep, &setting, fault);
        }
        assert_true(fault.turn > 1);
        if (lasts) print_message("%" PRId64 " operations were failed in turn\n", fault.turn - 1);
    }
    scene_close(&scene);
    convoy_context_destroy(context);
}
