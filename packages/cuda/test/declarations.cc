// Compiles only if our declarations of NVIDIA's libraries agree with NVIDIA's headers.
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "../native/blas_api.h"
#include "../native/dnn_api.h"
#include "../native/driver_api.h"
#include "../native/fft_api.h"
#include "../native/nvrtc_api.h"
#include "../native/solver_api.h"

// Ours come first, since the vendor's macros rename functions.
#include <cublasLt.h>
#include <cuda.h>
#include <cufftXt.h>
#include <nvrtc.h>
#ifdef WITH_CUSOLVER
#include <cusolverDn.h>
#endif
#ifdef WITH_CUDNN
#include <cudnn_graph.h>
#endif

using namespace custos;

// A number passes as any other number of its size and kind, and a pointer as any other pointer to such a thing.
template <typename Ours, typename Theirs>
constexpr bool Alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using A = std::remove_pointer_t<Ours>;
    using B = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_scalar_v<A> || std::is_scalar_v<B>) return Alike<A, B>();
    return true;
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool AlikeFunctions(int (*)(Ours...), Result (*)(Theirs...)) {
  return Alike<int, Result>() && (Alike<Ours, Theirs>() && ...);
}

// Where the header renames a function, the bare symbol is an older one. cuEventElapsedTime's has the same meaning.
#define EXPANDED(name) #name
#define X(name, ...)                                                                       \
  static_assert(AlikeFunctions(static_cast<int (*)(__VA_ARGS__)>(nullptr), &name), #name); \
  static_assert(std::string_view(#name) == EXPANDED(name) || std::string_view(#name) == "cuEventElapsedTime", #name);
namespace custos::cu {
CUSTOS_DRIVER_FUNCTIONS(X)
#if CUDA_VERSION >= 12040
CUSTOS_OPTIONAL_DRIVER_FUNCTIONS(X)
#endif
}  // namespace custos::cu
namespace custos::nvrtc {
CUSTOS_NVRTC_FUNCTIONS(X)
}
namespace custos::fft {
CUSTOS_FFT_FUNCTIONS(X)
}
namespace custos::lt {
CUSTOS_BLAS_FUNCTIONS(X)
}

#define SAME(ours, theirs) static_assert(static_cast<long long>(ours) == static_cast<long long>(theirs))
#ifdef WITH_CUSOLVER
namespace custos::solver {
CUSTOS_SOLVER_FUNCTIONS(X)
#define OF_FLOATS(name, ...) X(cusolverDnS##name, __VA_ARGS__)
#define OF_DOUBLES(name, ...) X(cusolverDnD##name, __VA_ARGS__)
CUSTOS_SOLVER_ROUTINES(OF_FLOATS, float)
CUSTOS_SOLVER_ROUTINES(OF_DOUBLES, double)
SAME(kLower, CUBLAS_FILL_MODE_LOWER);
SAME(kNotTransposed, CUBLAS_OP_N);
SAME(kNoVectors, CUSOLVER_EIG_MODE_NOVECTOR);
SAME(kVectors, CUSOLVER_EIG_MODE_VECTOR);
}  // namespace custos::solver
#endif
SAME(cu::kSuccess, CUDA_SUCCESS);
SAME(cu::kNotReady, CUDA_ERROR_NOT_READY);
SAME(cu::kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
SAME(cu::kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
SAME(cu::kHostPortable, CU_MEMHOSTALLOC_PORTABLE);
SAME(cu::kHostPortable, CU_MEMHOSTREGISTER_PORTABLE);
SAME(cu::kHostDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
SAME(cu::kHostDeviceMap, CU_MEMHOSTREGISTER_DEVICEMAP);
SAME(cu::kAttachGlobal, CU_MEM_ATTACH_GLOBAL);
SAME(cu::kArrayLayered, CUDA_ARRAY3D_LAYERED);
SAME(cu::kArraySurface, CUDA_ARRAY3D_SURFACE_LDST);
SAME(cu::kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(cu::kMemoryHost, CU_MEMORYTYPE_HOST);
SAME(cu::kMemoryArray, CU_MEMORYTYPE_ARRAY);
SAME(cu::kMemoryUnified, CU_MEMORYTYPE_UNIFIED);
SAME(cu::kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(cu::kPointerBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID);
SAME(cu::kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME(cu::kPointerDeviceAddress, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
SAME(cu::kPointerCard, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(cu::kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
SAME(cu::kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
SAME(cu::kDeviceMaxSharedOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME(cu::kFunctionMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(cu::kFunctionStaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME(cu::kFunctionMaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(cu::kFunctionPtxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION);
SAME(cu::kPortProgrammatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
SAME(cu::kEdgeProgrammatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
SAME(cu::kLaunchEarly, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(cu::kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER);
SAME(cu::kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
SAME(cu::kAllocationPinned, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME(cu::kLocationDevice, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(cu::kPoolReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME(cu::kResourceArray, CU_RESOURCE_TYPE_ARRAY);
SAME(fft::kOutOfMemory, CUFFT_ALLOC_FAILED);
SAME(fft::kForward, CUFFT_FORWARD);
SAME(fft::kInverse, CUFFT_INVERSE);
SAME(fft::kC64ToC64, CUFFT_C2C);
SAME(fft::kF32ToC64, CUFFT_R2C);
SAME(fft::kC128ToC128, CUFFT_Z2Z);
SAME(fft::kF64ToC128, CUFFT_D2Z);
SAME(lt::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
SAME(lt::kF32, CUDA_R_32F);
SAME(lt::kF64, CUDA_R_64F);
SAME(lt::kF16, CUDA_R_16F);
SAME(lt::kI8, CUDA_R_8I);
SAME(lt::kI32, CUDA_R_32I);
SAME(lt::kBF16, CUDA_R_16BF);
SAME(lt::kComputeF32, CUBLAS_COMPUTE_32F);
SAME(lt::kComputeF64, CUBLAS_COMPUTE_64F);
SAME(lt::kComputeI32, CUBLAS_COMPUTE_32I);
SAME(lt::kComputeTF32, CUBLAS_COMPUTE_32F_FAST_TF32);
SAME(lt::kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
SAME(lt::kBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
SAME(lt::kNoEpilogue, CUBLASLT_EPILOGUE_DEFAULT);
SAME(lt::kRelu, CUBLASLT_EPILOGUE_RELU);
SAME(lt::kBias, CUBLASLT_EPILOGUE_BIAS);
SAME(lt::kRelu | lt::kBias, CUBLASLT_EPILOGUE_RELU_BIAS);
SAME(lt::kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
SAME(lt::kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
SAME(lt::kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
SAME(lt::kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
SAME(lt::kMaxWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME(lt::kReductionMask, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME(lt::kAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
SAME(lt::kAlignmentA + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
SAME(lt::kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
SAME(true, CUBLAS_OP_T);

// The structs have the same size, and their last field in use has the same place.
#define LAYOUT(Ours, ours, Theirs, theirs) \
  SAME(sizeof(Ours), sizeof(Theirs));      \
  SAME(offsetof(Ours, ours), offsetof(Theirs, theirs))
LAYOUT(cu::PoolProperties, location_id, CUmemPoolProps, location.id);
LAYOUT(cu::KernelNode, arguments, CUDA_KERNEL_NODE_PARAMS, kernelParams);
LAYOUT(cu::Edge, type, CUgraphEdgeData, type);
LAYOUT(cu::LaunchAttribute, value, CUlaunchAttribute, value.programmaticStreamSerializationAllowed);
LAYOUT(cu::LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
LAYOUT(cu::ArrayDescriptor, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
LAYOUT(cu::Copy3D, from.array, CUDA_MEMCPY3D, srcArray);
LAYOUT(cu::Copy3D, to.address, CUDA_MEMCPY3D, dstDevice);
LAYOUT(cu::Copy3D, to.pitch, CUDA_MEMCPY3D, dstPitch);
LAYOUT(cu::Copy3D, depth, CUDA_MEMCPY3D, Depth);
LAYOUT(cu::ResourceDescriptor, array, CUDA_RESOURCE_DESC, res.array.hArray);
LAYOUT(cu::TextureDescriptor, flags, CUDA_TEXTURE_DESC, flags);
LAYOUT(lt::Heuristic, status, cublasLtMatmulHeuristicResult_t, state);

#ifdef WITH_CUDNN
namespace custos::dnn {
CUSTOS_DNN_FUNCTIONS(X)
static_assert(std::is_same_v<decltype(Api::cudnnGetVersion), decltype(&cudnnGetVersion)>);
static_assert(std::is_same_v<decltype(Api::cudnnGetCudartVersion), decltype(&cudnnGetCudartVersion)>);
static_assert(std::is_same_v<decltype(Api::cudnnGetLastErrorString), decltype(&cudnnGetLastErrorString)>);
}  // namespace custos::dnn
SAME(dnn::kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
SAME(dnn::kConfiguration, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
SAME(dnn::kHeuristic, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
SAME(dnn::kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
SAME(dnn::kVariantPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
SAME(dnn::kKernelCache, CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR);
SAME(dnn::kHeuristicMode, CUDNN_ATTR_ENGINEHEUR_MODE);
SAME(dnn::kHeuristicGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
SAME(dnn::kHeuristicResults, CUDNN_ATTR_ENGINEHEUR_RESULTS);
SAME(dnn::kConfigurationEngine, CUDNN_ATTR_ENGINECFG_ENGINE);
SAME(dnn::kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
SAME(dnn::kPlanConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
SAME(dnn::kPlanWorkspace, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
SAME(dnn::kPlanJson, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION);
SAME(dnn::kPlanKernelCache, CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE);
SAME(dnn::kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
SAME(dnn::kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
SAME(dnn::kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
SAME(dnn::kEngineNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
SAME(dnn::kKernelCacheGraph, CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH);
SAME(dnn::kTypeHandle, CUDNN_TYPE_HANDLE);
SAME(dnn::kTypeBoolean, CUDNN_TYPE_BOOLEAN);
SAME(dnn::kTypeInt64, CUDNN_TYPE_INT64);
SAME(dnn::kTypeFloat, CUDNN_TYPE_FLOAT);
SAME(dnn::kTypeDouble, CUDNN_TYPE_DOUBLE);
SAME(dnn::kTypePointer, CUDNN_TYPE_VOID_PTR);
SAME(dnn::kTypeHeuristicMode, CUDNN_TYPE_HEUR_MODE);
SAME(dnn::kTypeNote, CUDNN_TYPE_NUMERICAL_NOTE);
SAME(dnn::kTypeDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR);
SAME(dnn::kTypeChar, CUDNN_TYPE_CHAR);
SAME(dnn::kModeFallback, CUDNN_HEUR_MODE_FALLBACK);
SAME(dnn::kModeA, CUDNN_HEUR_MODE_A);
#endif
