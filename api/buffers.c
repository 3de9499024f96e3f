#include "api/buffers.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

enum { SLACK = CACHE_LINE - 1, GPU_FILTER_ALIGNMENT = 16 };

struct header {
    uint64_t id, offset;
};

static size_t gap_to_line(const void *address) { return -(uintptr_t)address % CACHE_LINE; }

size_t workspace_with_slack(size_t bytes) { return bytes > 0 ? bytes + SLACK : 0; }

size_t workspace_without_slack(size_t bytes) { return bytes > SLACK ? bytes - SLACK : 0; }

void *workspace_align(void *workspace) { return (char *)workspace + gap_to_line(workspace); }

size_t packed_filter_size(const struct plan *plan) {
    return sizeof(struct header) + SLACK + plan->packed_size;
}

void *packed_filter_on_gpu(const void *packed_w) {
    return (char *)packed_w + -(uintptr_t)packed_w % GPU_FILTER_ALIGNMENT;
}

void *packed_filter_start(const struct plan *plan, void *packed_w) {
    char *bytes = packed_w;
    const struct header header = {plan->packed_id, sizeof header + gap_to_line(bytes + sizeof header)};
    memcpy(bytes, &header, sizeof header);
    return bytes + header.offset;
}

static convoy_status read_header(const void *packed_w, struct header *header) {
    memcpy(header, packed_w, sizeof *header);
    if (header->id != 0 && header->offset - sizeof *header <= SLACK) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "args.packed_w is not a packed filter: make one with convoy_plan_pack_filter");
}

convoy_status packed_filter_id(const void *packed_w, uint64_t *id) {
    struct header header;
    const convoy_status status = read_header(packed_w, &header);
    *id = header.id;
    return status;
}

convoy_status packed_filter_open(const struct plan *plan, const void *packed_w, const void **payload) {
    struct header header;
    const convoy_status status = read_header(packed_w, &header);
    if (status != CONVOY_OK) return status;
    if (header.id != plan->packed_id)
        return FAIL(CONVOY_INVALID,
                    "args.packed_w was not packed under this plan's id (%#" PRIx64
                    "): pack it with this plan, or plan with options.packed_filter_id",
                    plan->packed_id);
    *payload = (const char *)packed_w + header.offset;
    const size_t element = dtype_size(problem_sum_type(&plan->problem)); /* a half filter is packed widened */
    if ((uintptr_t)*payload % element == 0) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "args.packed_w has moved since it was packed, and not by a multiple of %zu bytes", element);
}
