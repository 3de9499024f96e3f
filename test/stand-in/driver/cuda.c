/* What the stand-in for CUDA's driver does not share with that for HIP. */
#include "test/stand-in/driver/kernels.h"
#include "test/stand-in/driver/maps.h"

enum { STACK_CAPACITY = 16 };

/* A primary context is its device's count of holders. */
static int holders[MOST_DEVICES];

static _Thread_local int stack[STACK_CAPACITY];
static _Thread_local int depth;

int thread_device(void) { return depth > 0 && holders[stack[depth - 1]] > 0 ? stack[depth - 1] : -1; }

/* -1 unless it is alive. */
static int device_of(const void *context) {
    for (int device = 0; device < MOST_DEVICES; device++)
        if (context == &holders[device] && holders[device] > 0) return device;
    return -1;
}

static int error_name(int error, const char **name) {
    *name = name_of_error(error);
    return *name ? 0 : ERROR_INVALID_VALUE;
}

static int retain_context(void **context, int device) {
    const int error = call_begin(NEEDS_DRIVER);
    if (error || !model_of(device)) return call_end(error ? error : ERROR_INVALID_DEVICE);
    holders[device]++;
    *context = &holders[device];
    return call_end(0);
}

/* With the last holder go the context's fault and all peer access to and from it. */
static int release_context(int device) {
    const int error = call_begin_final(NEEDS_DRIVER);
    if (error || device < 0 || device >= MOST_DEVICES || holders[device] == 0)
        return call_end(refuse(ERROR_INVALID_CONTEXT, "device %d is released but not held", device));
    if (--holders[device] > 0) return call_end(0);
    devices[device] = (struct device_state){0};
    for (int reader = 0; reader < MOST_DEVICES; reader++) devices[reader].peers &= ~(1U << device);
    return call_end(0);
}

static int push_context(void *context) {
    int error = call_begin(NEEDS_DRIVER);
    if (!error && (device_of(context) < 0 || depth == STACK_CAPACITY)) error = ERROR_INVALID_CONTEXT;
    if (!error) stack[depth++] = device_of(context);
    return call_end(error);
}

static int pop_context(void **context) {
    if (depth == 0) return refuse(ERROR_INVALID_CONTEXT, "there is no context to pop");
    *context = &holders[stack[--depth]];
    return 0;
}

static int enable_peer(void *context, unsigned flags) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error && device_of(context) < 0) error = ERROR_INVALID_CONTEXT;
    return call_end(error ? error : enable_peer_access(device_of(context), flags));
}

static int describe(void *value, int attribute, const void *pointer, const struct allocation *allocation) {
    const bool is_pool = allocation->kind == ALLOCATION_POOL;
    const bool is_reached = thread_device() >= 0 && device_reaches(thread_device(), allocation);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(void **)value = is_pool ? NULL : &holders[allocation->device]; break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)value = is_pool ? &devices[allocation->device] : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value =
            allocation->kind == ALLOCATION_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)value = allocation->kind == ALLOCATION_MANAGED; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)value = allocation->device; break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: *(unsigned *)value = is_reached ? ACCESS_READ_WRITE : 0; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        if (!is_reached) return ERROR_INVALID_VALUE;
        *(const void **)value = pointer;
        break;
    default: return refuse(ERROR_INVALID_VALUE, "pointer attribute %d is not known", attribute);
    }
    return 0;
}

/* CUDA does not promise to know what a capture has allocated. */
static const struct allocation *known_at(const void *pointer) {
    const struct allocation *allocation = allocation_at(pointer);
    return allocation && !allocation->graph ? allocation : NULL;
}

static int pointer_attribute(void *value, int attribute, const void *pointer) {
    int error = call_begin(NEEDS_DRIVER);
    const struct allocation *allocation = known_at(pointer);
    if (!error) error = allocation ? describe(value, attribute, pointer, allocation) : ERROR_INVALID_VALUE;
    return call_end(error);
}

/* An unknown address is no error here. NOLINTNEXTLINE(readability-non-const-parameter): it is CUDA's type */
static int pointer_attributes(unsigned count, int *attributes, void **values, const void *pointer) {
    int error = call_begin(NEEDS_DRIVER);
    const struct allocation *allocation = known_at(pointer);
    for (unsigned i = 0; allocation && i < count && !error; i++)
        error = describe(values[i], attributes[i], pointer, allocation);
    return call_end(error);
}

/* The emulator's kernels have no static shared memory. */
static int function_attribute(int *value, int attribute, void *function) {
    enum { REGISTERS = 168 }; /* the most that a block of three warpgroups can have */
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? REGISTERS : 0;
    return function && (*value || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) ? 0 : ERROR_INVALID_VALUE;
}

static int map_tiles(void *map, int type, unsigned rank, void *tensor, const uint64_t *extents,
                     const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave,
                     int swizzle, int promotion, int fill) {
    const struct map_request request = {type,  rank,       tensor,  extents,   strides,     box,
                                        steps, interleave, swizzle, promotion, .fill = fill};
    const int error = call_begin(NEEDS_DEVICE);
    return call_end(error ? error : map_encode(&request, map));
}

static int map_pixels(void *map, int type, unsigned rank, void *tensor, const uint64_t *extents,
                      const uint64_t *strides, const int *lower, const int *upper, unsigned channels,
                      unsigned pixels, const unsigned *steps, int interleave, int swizzle, int promotion,
                      int fill) {
    const struct map_request request = {
        type,  rank,       tensor,  extents,   strides, (const unsigned[]){channels, pixels, 1, 1, 1},
        steps, interleave, swizzle, promotion, fill,    lower,
        upper};
    const int error = call_begin(NEEDS_DEVICE);
    return call_end(error ? error : map_encode(&request, map));
}

static int set_function_attribute(void *function, int attribute, int value) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error && (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
                   value > model_of(thread_device())->attributes[ATTRIBUTE_BLOCK_SHARED]))
        error = ERROR_INVALID_VALUE;
    if (!error) ((struct function *)function)->shared_limit = value;
    return call_end(error);
}

static int check_cluster(const struct cuda_launch *launch, int *cluster) {
    for (const struct cuda_launch_attribute *each = launch->attributes;
         each < launch->attributes + launch->attribute_count; each++) {
        const unsigned *extents = each->cluster;
        if (each->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION || extents[1] != 1 || extents[2] != 1)
            return refuse(ERROR_INVALID_VALUE, "a launch has an attribute that is not known");
        if (!has_hopper_features()) return refuse(ERROR_INVALID_VALUE, "the device has no clusters");
        if (extents[0] < 1 || extents[0] > 8 || launch->blocks[0] % extents[0] != 0)
            return refuse(ERROR_INVALID_VALUE, "%u blocks make no clusters of %u", launch->blocks[0],
                          extents[0]);
        *cluster = (int)extents[0];
    }
    return 0;
}

static int launch_with_attributes(const struct cuda_launch *launch, void *handle, void **parameters,
                                  void **extra) {
    const struct function *function = handle;
    struct emulator_launch shape = {function->kernel,
                                    {launch->blocks[0], launch->blocks[1], launch->blocks[2]},
                                    (int)launch->threads[0],
                                    launch->shared_bytes,
                                    .argument = parameters ? parameters[0] : NULL};
    int error = call_begin(NEEDS_DEVICE);
    if (!error && (!parameters == !extra || launch->threads[1] != 1 || launch->threads[2] != 1))
        error = ERROR_INVALID_VALUE;
    if (!error) error = check_cluster(launch, &shape.cluster);
    return call_end(error ? error : submit_launch(function, shape, launch->stream, extra));
}

#define EXPORT(member, symbol, ...) EXPORT_AS(cuda_functions, member, symbol)
CUDA_FUNCTIONS(EXPORT)

/* The real NVRTC opens whatever driver it finds, and crashes unless this is there. */
EXPORTED int cuGetExportTable(const void **table, const void *identifier);
int cuGetExportTable(const void **table, const void *identifier) {
    (void)identifier;
    *table = NULL;
    return ERROR_INVALID_VALUE;
}
