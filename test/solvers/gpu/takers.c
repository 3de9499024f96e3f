#include "test/solvers/gpu/takers.h"

#include <string.h>

#include "test/solvers/support/device.h"
#include "test/support/sandbox.h"

/* What an A100 has. */
enum { DEEP_SHARED_BYTES = 164 << 10 };

static bool may_decline(const char *solver, const struct configuration *tile, const convoy_problem *layer) {
    const struct context *context = device_context();
    if (strcmp(solver, "gpu.gemm") == 0) return false;
    if (!has_matrix_units(context, (enum convoy_dtype)layer->dtype)) return true;
    const bool is_deep = strstr(tile->name, "-deep");
    if (is_deep && (!has_mma(context) || context->gpu.unit_shared_bytes < DEEP_SHARED_BYTES)) return true;
    if (layer->dtype != CONVOY_F32) return false;
    const bool is_huge = tile->parameters[LENGTH] * tile->parameters[BREADTH] > 128 * 128;
    return tile->parameters[BREADTH] < 32 || (has_mma(context) && is_huge && layer->pass != CONVOY_FORWARD);
}

bool tile_takes(const char *solver, const struct configuration *tile, const convoy_problem *layer) {
    struct plan *plan = device_plan(layer, solver, tile->name, SIZE_MAX);
    const bool takes = plan != NULL;
    plan_destroy(plan);
    if (!takes && !may_decline(solver, tile, layer))
        fail_msg("%s declines in %s, for %s in the %s pass", solver, tile->name,
                 name_of(dtype_names, layer->dtype), name_of(pass_names, layer->pass));
    return takes;
}
