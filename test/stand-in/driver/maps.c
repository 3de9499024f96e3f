#include "test/stand-in/driver/maps.h"

#include <stdlib.h>
#include <string.h>

enum { MAP_BYTES = 128 };
_Static_assert(sizeof(struct emulator_map) <= MAP_BYTES, "it must fit the real one");

bool has_hopper_features(void) {
    return strtol(model_of(thread_device())->architecture + strlen("sm_"), NULL, 10) >= 90;
}

static unsigned element_bytes(int type) {
    if (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 || type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16) return 2;
    return type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 ? 4 : 0;
}

static const char *axis_fault(const struct map_request *request, unsigned a) {
    if (request->extents[a] < 1 || request->extents[a] > UINT32_MAX) return "an extent is out of range";
    if (a > 0 && (request->strides[a - 1] % 16 != 0 || request->strides[a - 1] >> 40 != 0))
        return "a stride is not allowed";
    if (request->box[a] < 1 || request->box[a] > (request->lower && a == 1 ? 1024 : 256))
        return "its box is too large";
    if (request->steps[a] < 1 || request->steps[a] > 8) return "a step is out of range";
    if (!request->lower || a == 0 || a == request->rank - 1) return NULL;
    const int limit = request->rank == 3   ? 32768
                      : request->rank == 4 ? 128
                                           : 16,
              lower = request->lower[a - 1], upper = request->upper[a - 1];
    if (lower < -limit || lower >= limit || upper < -limit || upper >= limit)
        return "a corner is out of range";
    return (int64_t)request->extents[a] + upper > lower ? NULL : "nothing lies between its corners";
}

static const char *fault_of(const struct map_request *request, const void *map) {
    if (!has_hopper_features()) return "the device has no TMA";
    if ((uintptr_t)map % 64 != 0 || (uintptr_t)request->tensor % 16 != 0)
        return "it or its tensor is not aligned";
    if (request->rank < (request->lower ? 3U : 1U) || request->rank > 5) return "its rank is out of range";
    const unsigned line_bytes = request->box[0] * element_bytes(request->type);
    if (request->interleave || request->fill || request->swizzle < 1 || request->swizzle > 3 ||
        (unsigned)request->promotion > 3 || line_bytes != 16U << request->swizzle)
        return "only floats in lines as wide as their swizzle are emulated";
    for (unsigned a = 0; a < request->rank; a++)
        if (axis_fault(request, a)) return axis_fault(request, a);
    return NULL;
}

int map_encode(const struct map_request *request, void *map) {
    const char *fault = fault_of(request, map);
    if (fault) return refuse(ERROR_INVALID_VALUE, "a tensor map is refused: %s", fault);
    struct emulator_map made = {(uintptr_t)request->tensor,
                                .rank = (uint8_t)request->rank,
                                (uint8_t)element_bytes(request->type),
                                (uint8_t)(16 << request->swizzle),
                                request->lower != NULL,
                                request->type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
    uint64_t span = request->extents[0] * made.element_bytes;
    for (unsigned a = 0; a < request->rank; a++) {
        made.extents[a] = (uint32_t)request->extents[a];
        made.box[a] = (uint16_t)request->box[a];
        made.steps[a] = (uint8_t)request->steps[a];
        if (a > 0) span += (request->extents[a] - 1) * (made.strides[a - 1] = request->strides[a - 1]);
        if (!request->lower || a + 2 >= request->rank) continue;
        made.lower[a] = (int16_t)request->lower[a];
        made.upper[a] = (int16_t)request->upper[a];
    }
    if (span < 128 << 10) made.flaws = 1 << 21; /* see context/gpu/vendors/cuda.c */
    memcpy(memset(map, 0, MAP_BYTES), &made, sizeof made);
    return 0;
}
