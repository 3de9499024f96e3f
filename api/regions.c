#include "api/regions.h"

#include "api/argument.h"
#include "context/gpu/stream.h"

static bool is_used(const struct region *region) { return !footprint_is_empty(region->footprint); }

convoy_status region_check(const struct region *region, struct gpu_stream *stream) {
    if (!is_used(region)) return stream->status;
    if (!region->pointer) return fail_null(region->name);
    if ((uintptr_t)region->pointer % region->footprint->element != 0)
        return FAIL(CONVOY_INVALID, "%s is not aligned to its elements of %zu bytes", region->name,
                    region->footprint->element);
    gpu_check_reach(stream, region->pointer, region->name);
    return stream->status;
}

convoy_status regions_check_apart(const struct region *a, const struct region *b) {
    if (!is_used(a) || !is_used(b) || !(a->written || b->written)) return CONVOY_OK;
    const enum overlap overlap = footprints_overlap(a->footprint, a->pointer, b->footprint, b->pointer);
    if (overlap == OVERLAP_NONE) return CONVOY_OK;
    if (overlap == OVERLAP_FOUND) return FAIL(CONVOY_INVALID, "%s overlaps %s", a->name, b->name);
    return FAIL(CONVOY_UNSUPPORTED,
                "%s and %s interleave too finely to rule out an overlap: give one a buffer of its own",
                a->name, b->name);
}

convoy_status regions_check(const struct region *regions, size_t count, struct gpu_stream *stream) {
    convoy_status status = stream->status;
    for (const struct region *a = regions; a < regions + count && status == CONVOY_OK; a++) {
        status = region_check(a, stream);
        for (const struct region *b = regions; b < a && status == CONVOY_OK; b++)
            status = regions_check_apart(a, b);
    }
    return status;
}

convoy_status means_check(int32_t reserved, int32_t threads, size_t workspace_size, size_t needed) {
    if (reserved != 0) return FAIL(CONVOY_INVALID, "args.reserved must be 0");
    if (threads < 0) return FAIL(CONVOY_INVALID, "args.threads is %d, but must be at least 0", threads);
    if (workspace_size >= needed) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "args.workspace_size is %zu, but the plan needs %zu bytes", workspace_size,
                needed);
}

struct team team_for(const struct context *context, int32_t threads, convoy_parallel_for parallel_for,
                     void *data) {
    struct team team = context_team(context);
    if (threads > 0 && threads < team.threads) team.threads = threads;
    if (parallel_for) {
        team.parallel_for = parallel_for;
        team.data = data;
    }
    return team;
}
