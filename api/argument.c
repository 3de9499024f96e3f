#include "api/argument.h"

#include <string.h>

#include "problem/types.h"

/* No struct will grow this far, so a larger size was never set. */
enum { MAX_STRUCT_SIZE = 4096 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static convoy_status read_size(const char *name, const void *given, struct sizes sizes, size_t *size) {
    if (!given) return fail_null(name);
    memcpy(size, given, sizeof *size);
    const bool cuts_a_field = *size < sizes.own && *size % sizeof(int32_t) != 0;
    if (*size >= sizes.least && *size <= MAX_STRUCT_SIZE && !cuts_a_field) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%s.size is %zu, but must be the struct's sizeof, which is %zu in this version", name, *size,
                sizes.own);
}

convoy_status sized_read(const char *name, const void *given, void *copy, struct sizes sizes) {
    size_t given_size = 0;
    const convoy_status status = read_size(name, given, sizes, &given_size);
    if (status != CONVOY_OK) return status;
    for (size_t i = sizes.own; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return FAIL(CONVOY_UNSUPPORTED,
                        "%s.size is %zu, and a field is set beyond the %zu bytes that Convoy %s knows", name,
                        given_size, sizes.own, convoy_version());
    memset(copy, 0, sizes.own);
    memcpy(copy, given, smaller(sizes.own, given_size));
    memcpy(copy, &sizes.own, sizeof sizes.own);
    return CONVOY_OK;
}

convoy_status sized_read_options(const void *given, void *copy, struct sizes sizes) {
    if (given) return sized_read("options", given, copy, sizes);
    memset(copy, 0, sizes.own);
    memcpy(copy, &sizes.own, sizeof sizes.own);
    return CONVOY_OK;
}

convoy_status sized_write(const char *name, void *given, const void *result, struct sizes sizes) {
    size_t given_size = 0;
    const convoy_status status = read_size(name, given, sizes, &given_size);
    if (status != CONVOY_OK) return status;
    memset(given, 0, given_size);
    memcpy(given, result, smaller(sizes.own, given_size));
    memcpy(given, &given_size, sizeof given_size);
    return CONVOY_OK;
}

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
