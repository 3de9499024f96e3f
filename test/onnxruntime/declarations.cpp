// Holds the provider's declarations to ONNX Runtime's own header. scripts/check-declarations builds it.
#include <onnxruntime_c_api.h>

#include "test/context/alike.h"

namespace ours {
#include "onnxruntime/declarations.h"
} // namespace ours

#define CALLED(our_type, type, name) \
    expect(is_called_alike(decltype(ours::our_type::name){}, decltype(type::name){}), #type "." #name, \
           "type");
#define SLOT(table, slot, name) \
    expect(offsetof(table, name) == (slot) * sizeof(void *), #name, "slot"); \
    CALLED(ort_functions, table, name)
#define FUNCTION(slot, result, name, ...) SLOT(OrtApi, slot, name)
#define EP_FUNCTION(slot, result, name, ...) SLOT(OrtEpApi, slot, name)
#define PLACE(our_type, type, name) FIELD(our_type, name, type, name)
#define MEMBER(our_type, type, name) PLACE(our_type, type, name) CALLED(our_type, type, name)

// A struct ends where the first member of a later version begins.
#define ENDS_WITH(our_type, type, name) \
    expect(sizeof(ours::our_type) == offsetof(type, name) + sizeof(void *), #type, "size");

int main() {
    ORT_CONSTANTS(CONSTANT)
    ORT_FUNCTIONS(FUNCTION)
    ORT_EP_FUNCTIONS(EP_FUNCTION)
    MEMBER(ort_base, OrtApiBase, GetVersionString)
    PLACE(ort_base, OrtApiBase, GetApi)

    PLACE(ort_fusion_options, OrtNodeFusionOptions, drop_constant_initializers)
    SIZE(ort_fusion_options, OrtNodeFusionOptions)

    MEMBER(ort_compute_info, OrtNodeComputeInfo, CreateState)
    MEMBER(ort_compute_info, OrtNodeComputeInfo, Compute)
    MEMBER(ort_compute_info, OrtNodeComputeInfo, ReleaseState)
    ENDS_WITH(ort_compute_info, OrtNodeComputeInfo, ReleaseState)

    MEMBER(ort_ep, OrtEp, GetName)
    MEMBER(ort_ep, OrtEp, GetCapability)
    MEMBER(ort_ep, OrtEp, Compile)
    MEMBER(ort_ep, OrtEp, ReleaseNodeComputeInfos)
    ENDS_WITH(ort_ep, OrtEp, GetCompiledModelCompatibilityInfo)

    MEMBER(ort_factory, OrtEpFactory, GetName)
    MEMBER(ort_factory, OrtEpFactory, GetVendor)
    MEMBER(ort_factory, OrtEpFactory, GetSupportedDevices)
    MEMBER(ort_factory, OrtEpFactory, CreateEp)
    MEMBER(ort_factory, OrtEpFactory, ReleaseEp)
    MEMBER(ort_factory, OrtEpFactory, GetVendorId)
    MEMBER(ort_factory, OrtEpFactory, GetVersion)
    MEMBER(ort_factory, OrtEpFactory, CreateAllocator)
    MEMBER(ort_factory, OrtEpFactory, CreateDataTransfer)
    MEMBER(ort_factory, OrtEpFactory, IsStreamAware)
    ENDS_WITH(ort_factory, OrtEpFactory, CreateSyncStreamForDevice)
    return report();
}
