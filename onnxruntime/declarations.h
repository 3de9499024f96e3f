/* The part of ONNX Runtime's plug-in interface that the provider uses, as of its version 23, so that building
 * needs none of its headers. scripts/check-declarations holds it to them. */
#ifndef CONVOY_ONNXRUNTIME_DECLARATIONS_H
#define CONVOY_ONNXRUNTIME_DECLARATIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ORT_VERSION = 23 };

#define ORT_CONSTANTS(X) \
    X(ORT_FAIL, 1) \
    X(ORT_INVALID_ARGUMENT, 2) \
    X(ORT_LOGGING_LEVEL_VERBOSE, 0) \
    X(ORT_LOGGING_LEVEL_INFO, 1) \
    X(ORT_LOGGING_LEVEL_WARNING, 2) \
    X(ORT_OP_ATTR_INT, 1) \
    X(ORT_OP_ATTR_INTS, 2) \
    X(ORT_OP_ATTR_FLOAT, 3) \
    X(ORT_OP_ATTR_STRING, 5) \
    X(OrtHardwareDeviceType_CPU, 0) \
    X(OrtArenaAllocator, 1) \
    X(OrtMemTypeDefault, 0)

#define ORT_CONSTANT(name, value) name = (value),
enum { ORT_CONSTANTS(ORT_CONSTANT) };

/* Null is success. Whoever gets another one releases it, or passes it on. */
typedef struct ort_status ort_status;

/* These are opaque too. */
struct ort_allocator;
struct ort_attribute;
struct ort_device;
struct ort_ep_device;
struct ort_graph;
struct ort_kernel;
struct ort_logger;
struct ort_memory_info;
struct ort_node;
struct ort_options;
struct ort_pairs;
struct ort_shape;
struct ort_support;
struct ort_type;
struct ort_value;
struct ort_value_info;

/* ---- What the provider gives ---- */

struct ort_fusion_options {
    uint32_t ort_version_supported;
    bool drop_constant_initializers;
};

struct ort_compute_info {
    uint32_t ort_version_supported;
    ort_status *(*CreateState)(struct ort_compute_info *info, void *context, void **state);
    ort_status *(*Compute)(struct ort_compute_info *info, void *state, struct ort_kernel *kernel);
    void (*ReleaseState)(struct ort_compute_info *info, void *state);
};

struct ort_ep {
    uint32_t ort_version_supported;
    const char *(*GetName)(const struct ort_ep *ep);
    ort_status *(*GetCapability)(struct ort_ep *ep, const struct ort_graph *graph,
                                 struct ort_support *support);
    ort_status *(*Compile)(struct ort_ep *ep, const struct ort_graph **graphs, const struct ort_node **fused,
                           size_t count, struct ort_compute_info **infos, struct ort_node **context_nodes);
    void (*ReleaseNodeComputeInfos)(struct ort_ep *ep, struct ort_compute_info **infos, size_t count);
    void *optional[8];
};

struct ort_factory {
    uint32_t ort_version_supported;
    const char *(*GetName)(const struct ort_factory *factory);
    const char *(*GetVendor)(const struct ort_factory *factory);
    ort_status *(*GetSupportedDevices)(struct ort_factory *factory, const struct ort_device *const *devices,
                                       size_t count, struct ort_ep_device **own, size_t room,
                                       size_t *own_count);
    ort_status *(*CreateEp)(struct ort_factory *factory, const struct ort_device *const *devices,
                            const struct ort_pairs *const *metadata, size_t count,
                            const struct ort_options *options, const struct ort_logger *logger,
                            struct ort_ep **ep);
    void (*ReleaseEp)(struct ort_factory *factory, struct ort_ep *ep);
    uint32_t (*GetVendorId)(const struct ort_factory *factory);
    const char *(*GetVersion)(const struct ort_factory *factory);
    void *ValidateCompiledModelCompatibilityInfo;
    ort_status *(*CreateAllocator)(struct ort_factory *factory, const struct ort_memory_info *info,
                                   const struct ort_pairs *options, struct ort_allocator **allocator);
    void *ReleaseAllocator;
    ort_status *(*CreateDataTransfer)(struct ort_factory *factory, void **transfer);
    bool (*IsStreamAware)(const struct ort_factory *factory);
    void *CreateSyncStreamForDevice;
};

/* ---- What the runtime gives ---- */

typedef void (*ort_slot)(void);

struct ort_base {
    const ort_slot *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
};

/* X(slot, result, name, parameters...) for the two tables, OrtApi and OrtEpApi. */
#define ORT_FUNCTIONS(X) \
    X(0, ort_status *, CreateStatus, int code, const char *message) \
    X(2, const char *, GetErrorMessage, const ort_status *) \
    X(51, ort_status *, GetTensorMutableData, struct ort_value *, void **) \
    X(55, ort_status *, CastTypeInfoToTensorInfo, const struct ort_type *, const struct ort_shape **) \
    X(60, ort_status *, GetTensorElementType, const struct ort_shape *, int *) \
    X(61, ort_status *, GetDimensionsCount, const struct ort_shape *, size_t *) \
    X(62, ort_status *, GetDimensions, const struct ort_shape *, int64_t *, size_t) \
    X(65, ort_status *, GetTensorTypeAndShape, const struct ort_value *, struct ort_shape **) \
    X(69, ort_status *, CreateCpuMemoryInfo, int allocator_type, int memory_type, struct ort_memory_info **) \
    X(75, ort_status *, AllocatorAlloc, struct ort_allocator *, size_t, void **) \
    X(76, ort_status *, AllocatorFree, struct ort_allocator *, void *) \
    X(90, ort_status *, KernelContext_GetInput, const struct ort_kernel *, size_t, \
      const struct ort_value **) \
    X(91, ort_status *, KernelContext_GetOutput, struct ort_kernel *, size_t, const int64_t *, size_t, \
      struct ort_value **) \
    X(93, void, ReleaseStatus, ort_status *) \
    X(94, void, ReleaseMemoryInfo, struct ort_memory_info *) \
    X(99, void, ReleaseTensorTypeAndShapeInfo, struct ort_shape *) \
    X(132, void, ReleaseAllocator, struct ort_allocator *) \
    X(247, ort_status *, Logger_LogMessage, const struct ort_logger *, int level, const char *message, \
      const char *file, int line, const char *function) \
    X(248, ort_status *, Logger_GetLoggingSeverityLevel, const struct ort_logger *, int *) \
    X(253, ort_status *, KernelContext_GetAllocator, const struct ort_kernel *, \
      const struct ort_memory_info *, struct ort_allocator **) \
    X(272, ort_status *, ReadOpAttr, const struct ort_attribute *, int type, void *, size_t room, \
      size_t *size) \
    X(274, ort_status *, KernelContext_ParallelFor, const struct ort_kernel *, void (*)(void *, size_t), \
      size_t count, size_t batches, void *) \
    X(289, ort_status *, GetValueInfoName, const struct ort_value_info *, const char **) \
    X(290, ort_status *, GetValueInfoTypeInfo, const struct ort_value_info *, const struct ort_type **) \
    X(298, void, GetKeyValuePairs, const struct ort_pairs *, const char *const **, const char *const **, \
      size_t *) \
    X(300, void, ReleaseKeyValuePairs, struct ort_pairs *) \
    X(307, int, HardwareDevice_Type, const struct ort_device *) \
    X(317, const void *, GetEpApi, void) \
    X(326, ort_status *, ValueInfo_GetInitializerValue, const struct ort_value_info *, \
      const struct ort_value **) \
    X(330, ort_status *, ValueInfo_IsGraphOutput, const struct ort_value_info *, bool *) \
    X(331, ort_status *, ValueInfo_IsConstantInitializer, const struct ort_value_info *, bool *) \
    X(332, ort_status *, ValueInfo_IsFromOuterScope, const struct ort_value_info *, bool *) \
    X(344, ort_status *, Graph_GetNumNodes, const struct ort_graph *, size_t *) \
    X(345, ort_status *, Graph_GetNodes, const struct ort_graph *, const struct ort_node **, size_t) \
    X(346, ort_status *, Graph_GetParentNode, const struct ort_graph *, const struct ort_node **) \
    X(349, ort_status *, Node_GetName, const struct ort_node *, const char **) \
    X(350, ort_status *, Node_GetOperatorType, const struct ort_node *, const char **) \
    X(351, ort_status *, Node_GetDomain, const struct ort_node *, const char **) \
    X(352, ort_status *, Node_GetSinceVersion, const struct ort_node *, int *) \
    X(353, ort_status *, Node_GetNumInputs, const struct ort_node *, size_t *) \
    X(354, ort_status *, Node_GetInputs, const struct ort_node *, const struct ort_value_info **, size_t) \
    X(355, ort_status *, Node_GetNumOutputs, const struct ort_node *, size_t *) \
    X(356, ort_status *, Node_GetOutputs, const struct ort_node *, const struct ort_value_info **, size_t) \
    X(357, ort_status *, Node_GetNumImplicitInputs, const struct ort_node *, size_t *) \
    X(358, ort_status *, Node_GetImplicitInputs, const struct ort_node *, const struct ort_value_info **, \
      size_t) \
    X(359, ort_status *, Node_GetNumAttributes, const struct ort_node *, size_t *) \
    X(360, ort_status *, Node_GetAttributes, const struct ort_node *, const struct ort_attribute **, size_t) \
    X(363, ort_status *, OpAttr_GetType, const struct ort_attribute *, int *) \
    X(364, ort_status *, OpAttr_GetName, const struct ort_attribute *, const char **) \
    X(368, ort_status *, Node_GetEpName, const struct ort_node *, const char **) \
    X(378, ort_status *, GetTensorData, const struct ort_value *, const void **) \
    X(379, ort_status *, GetSessionOptionsConfigEntries, const struct ort_options *, struct ort_pairs **)

#define ORT_EP_FUNCTIONS(X) \
    X(0, ort_status *, CreateEpDevice, struct ort_factory *, const struct ort_device *, \
      const struct ort_pairs *, const struct ort_pairs *, struct ort_ep_device **) \
    X(2, ort_status *, EpGraphSupportInfo_AddNodesToFuse, struct ort_support *, \
      const struct ort_node *const *, size_t, const struct ort_fusion_options *)

#define ORT_MEMBER(slot, result, name, ...) \
    result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
struct ort_functions {
    ORT_FUNCTIONS(ORT_MEMBER)
    ORT_EP_FUNCTIONS(ORT_MEMBER)
};

#endif
