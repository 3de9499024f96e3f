/* The parts of the vendors' drivers that a caller of Convoy uses and Convoy does not. Tests play that caller,
 * on a stand-in or on a GPU. The form is that of context/gpu/vendors/declarations.h. */
#ifndef CONVOY_TEST_STAND_IN_EXTRAS_H
#define CONVOY_TEST_STAND_IN_EXTRAS_H

#include "context/gpu/vendors/declarations.h"

/* CUmemAccessDesc and hipMemAccessDesc. */
struct pool_access {
    int kind, device, flags;
};

/* clang-format off */
#define EXTRA_FUNCTIONS(X) \
    X(current_device, cuCtxGetDevice, hipGetDevice, int, (int *device)) \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, int, (void **stream, unsigned flags)) \
    X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, int, (void *stream)) \
    X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, int, (void *stream, int mode)) \
    X(end_capture, cuStreamEndCapture, hipStreamEndCapture, int, (void *stream, void **graph)) \
    X(instantiate_graph, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, int, \
      (void **executable, void *graph, unsigned long long flags)) \
    X(launch_graph, cuGraphLaunch, hipGraphLaunch, int, (void *executable, void *stream)) \
    X(destroy_graph, cuGraphDestroy, hipGraphDestroy, int, (void *graph)) \
    X(destroy_executable, cuGraphExecDestroy, hipGraphExecDestroy, int, (void *executable)) \
    X(allocate_managed, cuMemAllocManaged, hipMallocManaged, int, \
      (void **memory, size_t bytes, unsigned flags)) \
    X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, int, (void **memory, size_t bytes, unsigned flags)) \
    X(release_pinned, cuMemFreeHost, hipHostFree, int, (void *memory)) \
    X(allocate_from_pool, cuMemAllocAsync, hipMallocAsync, int, (void **memory, size_t bytes, void *stream)) \
    X(default_pool, cuDeviceGetDefaultMemPool, hipDeviceGetDefaultMemPool, int, (void **pool, int device)) \
    X(set_pool_access, cuMemPoolSetAccess, hipMemPoolSetAccess, int, \
      (void *pool, const struct pool_access *access, size_t count))

struct extra_functions { EXTRA_FUNCTIONS(AS_SHARED_MEMBER) };

#define EXTRA_CONSTANTS(X) \
    X(STREAM_NON_BLOCKING, 1, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking) \
    X(CAPTURE_GLOBAL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL, hipStreamCaptureModeGlobal) \
    X(CAPTURE_INVALIDATED, 2, CU_STREAM_CAPTURE_STATUS_INVALIDATED, hipStreamCaptureStatusInvalidated) \
    X(MANAGED_GLOBALLY, 1, CU_MEM_ATTACH_GLOBAL, hipMemAttachGlobal) \
    X(ACCESS_BY_DEVICE, 1, CU_MEM_LOCATION_TYPE_DEVICE, hipMemLocationTypeDevice) \
    X(ACCESS_READ_WRITE, 3, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, hipMemAccessFlagsProtReadWrite)

/* What the stand-ins may answer, besides the errors that the library knows. */
#define EXTRA_ERRORS(X) \
    X(ERROR_INVALID_VALUE, 1, CUDA_ERROR_INVALID_VALUE, hipErrorInvalidValue) \
    X(ERROR_NOT_INITIALISED, 3, CUDA_ERROR_NOT_INITIALIZED, hipErrorNotInitialized) \
    X(ERROR_INVALID_DEVICE, 101, CUDA_ERROR_INVALID_DEVICE, hipErrorInvalidDevice) \
    X(ERROR_INVALID_IMAGE, 200, CUDA_ERROR_INVALID_IMAGE, hipErrorInvalidImage) \
    X(ERROR_INVALID_CONTEXT, 201, CUDA_ERROR_INVALID_CONTEXT, hipErrorInvalidContext) \
    X(ERROR_PEER_UNSUPPORTED, 217, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, hipErrorPeerAccessUnsupported) \
    X(ERROR_INVALID_HANDLE, 400, CUDA_ERROR_INVALID_HANDLE, hipErrorInvalidHandle) \
    X(ERROR_NOT_FOUND, 500, CUDA_ERROR_NOT_FOUND, hipErrorNotFound) \
    X(ERROR_ILLEGAL_ADDRESS, 700, CUDA_ERROR_ILLEGAL_ADDRESS, hipErrorIllegalAddress) \
    X(ERROR_OUT_OF_RESOURCES, 701, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, hipErrorLaunchOutOfResources) \
    X(ERROR_LAUNCH_FAILED, 719, CUDA_ERROR_LAUNCH_FAILED, hipErrorLaunchFailure) \
    X(ERROR_CAPTURE_UNSUPPORTED, 900, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, hipErrorStreamCaptureUnsupported) \
    X(ERROR_CAPTURE_INVALIDATED, 901, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, hipErrorStreamCaptureInvalidated)

enum { EXTRA_CONSTANTS(AS_SHARED_ENUMERATOR) };
enum { EXTRA_ERRORS(AS_SHARED_ENUMERATOR) };
/* clang-format on */

#endif
