/* The library's entry points: one factory, which offers the provider for the CPU. */
#include "onnxruntime/provider.h"

static const char *get_name(const struct ort_factory *factory) {
    (void)factory;
    return PROVIDER_NAME;
}

static const char *get_vendor(const struct ort_factory *factory) {
    (void)factory;
    return "Convoy";
}

static uint32_t get_vendor_id(const struct ort_factory *factory) {
    (void)factory;
    return 0;
}

static const char *get_version(const struct ort_factory *factory) {
    (void)factory;
    return convoy_version();
}

static ort_status *get_devices(struct ort_factory *factory, const struct ort_device *const *devices,
                               size_t count, struct ort_ep_device **own, size_t room, size_t *own_count) {
    *own_count = 0;
    for (size_t i = 0; i < count && room > 0; i++) {
        if (ort.HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU) continue;
        ort_status *status = ort.CreateEpDevice(factory, devices[i], NULL, NULL, own);
        *own_count = !status;
        return status;
    }
    return NULL;
}

static ort_status *create_ep(struct ort_factory *factory, const struct ort_device *const *devices,
                             const struct ort_pairs *const *metadata, size_t count,
                             const struct ort_options *options, const struct ort_logger *logger,
                             struct ort_ep **ep) {
    (void)factory, (void)devices, (void)metadata, (void)count;
    return provider_create(options, logger, ep);
}

static void release_ep(struct ort_factory *factory, struct ort_ep *ep) {
    (void)factory;
    provider_destroy(ep);
}

/* The runtime calls these three unasked. The provider uses its memory, so it has nothing to give. */

static ort_status *create_allocator(struct ort_factory *factory, const struct ort_memory_info *info,
                                    const struct ort_pairs *options, struct ort_allocator **allocator) {
    (void)factory, (void)info, (void)options;
    *allocator = NULL;
    return NULL;
}

static ort_status *create_transfer(struct ort_factory *factory, void **transfer) {
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static bool is_stream_aware(const struct ort_factory *factory) {
    (void)factory;
    return false;
}

CONVOY_API ort_status *CreateEpFactories(const char *name, const struct ort_base *base,
                                         const struct ort_logger *logger, struct ort_factory **factories,
                                         size_t room, size_t *count);
CONVOY_API ort_status *ReleaseEpFactory(struct ort_factory *factory);

ort_status *CreateEpFactories(const char *name, const struct ort_base *base, const struct ort_logger *logger,
                              struct ort_factory **factories, size_t room, size_t *count) {
    (void)name, (void)logger;
    static struct ort_factory factory = {ORT_VERSION,
                                         get_name,
                                         get_vendor,
                                         get_devices,
                                         create_ep,
                                         release_ep,
                                         get_vendor_id,
                                         get_version,
                                         .CreateAllocator = create_allocator,
                                         .CreateDataTransfer = create_transfer,
                                         is_stream_aware};
    ort_status *status = runtime_open(base);
    *count = !status && room > 0;
    if (*count) factories[0] = &factory;
    return status;
}

ort_status *ReleaseEpFactory(struct ort_factory *factory) {
    (void)factory;
    return NULL;
}
