// Holds all that is copied by hand to the vendors' own headers. scripts/check-declarations builds it against
// several versions, with a CHECK_ macro for each library. Nothing is linked: it only looks at types and
// values.
#include <cstring>

#include "test/context/alike.h"

namespace ours {
#include "bench/cudnn/declarations.h"
#include "test/stand-in/extras.h"
} // namespace ours

// For an overloaded function, another declaration of this says which one is meant.
template <class Result, class... Parameters>
auto pointer_to(Result (*function)(Parameters...)) -> decltype(function);

// A header that renames a symbol describes another one than ours. CUDA 13 renames this one, but still exports
// it.
static bool is_same_symbol(const char *ours, const char *theirs) {
    return std::strcmp(ours, theirs) == 0 || std::strcmp(ours, "cuEventElapsedTime") == 0;
}

#define QUOTED(symbol) #symbol
#define FUNCTION(table, member, name, symbol) \
    expect(is_called_alike(decltype(ours::table::member){}, decltype(pointer_to(symbol)){}), name, "type"); \
    expect(is_same_symbol(name, QUOTED(symbol)), name, "symbol");
#define GRAPH_ALLOCATION(type) \
    SIZE(graph_allocation, type) \
    FIELD(graph_allocation, device, type, poolProps.location.id) \
    FIELD(graph_allocation, bytes, type, bytesize) \
    FIELD(graph_allocation, address, type, dptr)

#ifdef CHECK_CUDA
#include <cublas_v2.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

#if CUDA_VERSION >= 13000 // which still exports it, but declares only its type
std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;
#endif

#define DRIVER(member, cuda, hip, ...) FUNCTION(driver_functions, member, #cuda, cuda)
#define EXTRA(member, cuda, hip, ...) FUNCTION(extra_functions, member, #cuda, cuda)
#define COMPILER(member, cuda, hip, ...) FUNCTION(compiler_functions, member, #cuda, cuda)
#define SHARED(name, value, cuda, hip) CONSTANT(cuda, value)
#define ATTRIBUTE(name, cuda_value, cuda, hip_value, hip) CONSTANT(cuda, cuda_value)
#define OWN(member, symbol, ...) FUNCTION(cuda_functions, member, #symbol, symbol)
#define NVRTC(member, symbol, ...) FUNCTION(nvrtc_functions, member, #symbol, symbol)
#define CUBLAS(member, symbol, ...) FUNCTION(cublas_functions, member, #symbol, symbol)

// Of cuBLAS's two products, the one that the library exports.
using Product = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                   const void *, const void *, cudaDataType, int, long long, const void *,
                                   cudaDataType, int, long long, const void *, void *, cudaDataType, int,
                                   long long, int, cublasComputeType_t, cublasGemmAlgo_t);
Product pointer_to(Product function);

static void check_vendor() {
    CUDA_FUNCTIONS(OWN)
    CUDA_CONSTANTS(CONSTANT)
    NVRTC_FUNCTIONS(NVRTC)
    GRAPH_ALLOCATION(CUDA_MEM_ALLOC_NODE_PARAMS)
    CUBLAS_FUNCTIONS(CUBLAS)
    CUBLAS_CONSTANTS(CONSTANT)
    SIZE(cuda_launch_attribute, CUlaunchAttribute)
    FIELD(cuda_launch_attribute, cluster, CUlaunchAttribute, value.clusterDim)
    SIZE(cuda_launch, CUlaunchConfig)
    FIELD(cuda_launch, threads[0], CUlaunchConfig, blockDimX)
    FIELD(cuda_launch, shared_bytes, CUlaunchConfig, sharedMemBytes)
    FIELD(cuda_launch, stream, CUlaunchConfig, hStream)
    FIELD(cuda_launch, attributes, CUlaunchConfig, attrs)
    FIELD(cuda_launch, attribute_count, CUlaunchConfig, numAttrs)
    SIZE(pool_access, CUmemAccessDesc)
    FIELD(pool_access, device, CUmemAccessDesc, location.id)
}
#endif

#ifdef CHECK_HIP
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#if __has_include(<hip/hiprtc.h>)
#include <hip/hiprtc.h>
#define COMPILER(member, cuda, hip, ...) FUNCTION(compiler_functions, member, #hip, hip)
#endif

#define DRIVER(member, cuda, hip, ...) FUNCTION(driver_functions, member, #hip, hip)
#define EXTRA(member, cuda, hip, ...) FUNCTION(extra_functions, member, #hip, hip)
#define SHARED(name, value, cuda, hip) CONSTANT(hip, value)
#define ATTRIBUTE(name, cuda_value, cuda, hip_value, hip) CONSTANT(hip, hip_value)
#define OWN(member, symbol, ...) FUNCTION(hip_functions, member, #symbol, symbol)

// Of the overloads of hipMallocAsync, the one that the library exports.
using PoolAllocation = hipError_t (*)(void **, size_t, hipStream_t);
PoolAllocation pointer_to(PoolAllocation function);

static void check_vendor() {
    HIP_FUNCTIONS(OWN)
    HIP_CONSTANTS(CONSTANT)
    SIZE(hip_properties, hipDeviceProp_tR0600)
    FIELD(hip_properties, architecture, hipDeviceProp_tR0600, gcnArchName)
    SIZE(hip_pointer, hipPointerAttribute_t)
    FIELD(hip_pointer, type, hipPointerAttribute_t, type)
    FIELD(hip_pointer, device, hipPointerAttribute_t, device)
    FIELD(hip_pointer, device_pointer, hipPointerAttribute_t, devicePointer)
    FIELD(hip_pointer, is_managed, hipPointerAttribute_t, isManaged)
    GRAPH_ALLOCATION(hipMemAllocNodeParams)
    SIZE(pool_access, hipMemAccessDesc)
    FIELD(pool_access, device, hipMemAccessDesc, location.id)
}
#endif

#ifdef CHECK_CUDNN
#include <cudnn.h>
#define CUDNN(member, symbol, ...) FUNCTION(cudnn_functions, member, #symbol, symbol)
#endif

#ifdef CHECK_NCCL
#include <nccl.h>
#define NCCL(member, symbol, ...) FUNCTION(nccl_functions, member, #symbol, symbol)

static void check_nccl() {
    NCCL_FUNCTIONS(NCCL)
    NCCL_CONSTANTS(CONSTANT)
    SIZE(nccl_id, ncclUniqueId)
    FIELD(nccl_config, size, ncclConfig_t, size)
    FIELD(nccl_config, magic, ncclConfig_t, magic)
    FIELD(nccl_config, version, ncclConfig_t, version)
    FIELD(nccl_config, blocking, ncclConfig_t, blocking)
    FIELD(nccl_config, cluster_size, ncclConfig_t, cgaClusterSize)
    FIELD(nccl_config, least_blocks, ncclConfig_t, minCTAs)
    FIELD(nccl_config, most_blocks, ncclConfig_t, maxCTAs)
    FIELD(nccl_config, network, ncclConfig_t, netName)
    const ncclConfig_t usual = NCCL_CONFIG_INITIALIZER;
    CONSTANT(usual.magic, NCCL_CONFIG_MAGIC)
    CONSTANT(usual.blocking, NCCL_UNSET)
}
#endif

int main() {
    DRIVER_FUNCTIONS(DRIVER)
    DRIVER_ERRORS(SHARED)
    DRIVER_CONSTANTS(SHARED)
    DEVICE_ATTRIBUTES(ATTRIBUTE)
    EXTRA_FUNCTIONS(EXTRA)
    EXTRA_CONSTANTS(SHARED)
    EXTRA_ERRORS(SHARED)
    check_vendor();
#ifdef COMPILER
    COMPILER_FUNCTIONS(COMPILER)
#endif
#ifdef CHECK_CUDNN
    CUDNN_FUNCTIONS(CUDNN)
    CUDNN_CONSTANTS(CONSTANT)
#endif
#ifdef CHECK_NCCL
    check_nccl();
#endif
    return report();
}
