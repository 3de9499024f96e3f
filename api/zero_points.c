#include "api/zero_points.h"

#include "base/error.h"
#include "problem/types.h"

static convoy_status check_zero_point(const char *tensor, int32_t zero, enum convoy_dtype type) {
    if (zero == 0 || (dtype_is_byte(type) && zero >= dtype_least(type) && zero <= dtype_most(type)))
        return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "args.%s_zero is %d, but %s is %s, which %s", tensor, zero, tensor,
                name_of(dtype_names, (int)type),
                dtype_is_byte(type) ? "cannot hold that" : "has no zero point");
}

convoy_status zero_points_check(const convoy_problem *layer, int32_t x_zero, int32_t y_zero,
                                bool has_w_zero) {
    if (has_w_zero && !layer->has_w_zero)
        return FAIL(CONVOY_INVALID, "args.w_zero is set, but problem.has_w_zero is not");
    const convoy_status status =
        check_zero_point("x", x_zero, (enum convoy_dtype)layer_dtype(layer, TENSOR_X));
    if (status != CONVOY_OK) return status;
    return check_zero_point("y", y_zero, (enum convoy_dtype)layer_dtype(layer, TENSOR_Y));
}
