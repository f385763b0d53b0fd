// The part of the CUDA driver's ABI that the addon uses, so that it builds with no SDK.
// test/declarations.cc holds all of it against cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace custos::cu {

using Result = int;
using Address = unsigned long long;
using Context = struct ContextTag*;
using Stream = struct StreamTag*;
using Event = struct EventTag*;
using Module = struct ModuleTag*;
using Function = struct FunctionTag*;
using Array = struct ArrayTag*;
using Pool = struct PoolTag*;
using Graph = struct GraphTag*;
using GraphNode = struct GraphNodeTag*;
using GraphExec = struct GraphExecTag*;

constexpr Result kSuccess = 0;
constexpr Result kNotReady = 600;

constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kHostPortable = 1;
constexpr unsigned kHostDeviceMap = 2;
constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kArrayLayered = 1;
constexpr unsigned kArraySurface = 2;

constexpr int kCaptureRelaxed = 2;
constexpr int kMemoryHost = 1;
constexpr int kMemoryArray = 3;
constexpr int kMemoryUnified = 4;
constexpr int kPointerMemoryType = 2;
constexpr int kPointerDeviceAddress = 3;
constexpr int kPointerBufferId = 7;
constexpr int kPointerIsManaged = 8;
constexpr int kPointerCard = 9;
constexpr int kPointerRangeStart = 11;
constexpr int kPointerRangeSize = 12;
constexpr int kDeviceMaxSharedOptIn = 97;
constexpr int kFunctionMaxThreads = 0;
constexpr int kFunctionStaticShared = 1;
constexpr int kFunctionPtxVersion = 5;
constexpr int kFunctionMaxDynamicShared = 8;
constexpr int kLaunchEarly = 6;
constexpr int kPortProgrammatic = 1;
constexpr int kEdgeProgrammatic = 1;
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kAllocationPinned = 1;
constexpr int kLocationDevice = 1;
constexpr int kPoolReleaseThreshold = 4;
constexpr int kResourceArray = 0;

struct PoolProperties {
  int allocation_type;
  int handle_types;
  int location_type;
  int location_id;
  void* unused[9];
};

struct KernelNode {
  Function function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void* unused[3];
};

struct Edge {
  unsigned char from_port, to_port, type;
  unsigned char unused[5];
};

struct LaunchAttribute {
  int id;
  alignas(8) int value;
  int unused[15];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct ArrayDescriptor {
  size_t width, height, depth;
  int format;
  unsigned channels;
  unsigned flags;
};

struct CopySide {
  size_t x, y, z, level;
  int memory_type;
  void* host;
  Address address;
  Array array;
  void* reserved;
  size_t pitch, height;
};

struct Copy3D {
  CopySide from, to;
  size_t width_bytes, height, depth;
};

struct ResourceDescriptor {
  int type;
  Array array;
  int unused[30];
  unsigned flags;
};

struct TextureDescriptor {
  int address_modes[3];
  int filter_mode;
  unsigned flags;
  int unused[21];
};

// clang-format off
#define CUSTOS_DRIVER_FUNCTIONS(X) \
  X(cuInit, unsigned) \
  X(cuDriverGetVersion, int*) \
  X(cuGetErrorName, Result, const char**) \
  X(cuGetErrorString, Result, const char**) \
  X(cuDeviceGetCount, int*) \
  X(cuDeviceGet, int*, int) \
  X(cuDeviceGetName, char*, int, int) \
  X(cuDeviceGetAttribute, int*, int, int) \
  X(cuDeviceTotalMem_v2, size_t*, int) \
  X(cuDevicePrimaryCtxRetain, Context*, int) \
  X(cuCtxSetCurrent, Context) \
  X(cuStreamCreate, Stream*, unsigned) \
  X(cuStreamDestroy_v2, Stream) \
  X(cuStreamQuery, Stream) \
  X(cuStreamSynchronize, Stream) \
  X(cuStreamWaitEvent, Stream, Event, unsigned) \
  X(cuStreamBeginCapture_v2, Stream, int) \
  X(cuStreamEndCapture, Stream, Graph*) \
  X(cuEventCreate, Event*, unsigned) \
  X(cuEventDestroy_v2, Event) \
  X(cuEventRecord, Event, Stream) \
  X(cuEventQuery, Event) \
  X(cuEventElapsedTime, float*, Event, Event) \
  X(cuMemGetInfo_v2, size_t*, size_t*) \
  X(cuMemAlloc_v2, Address*, size_t) \
  X(cuMemAllocManaged, Address*, size_t, unsigned) \
  X(cuMemFree_v2, Address) \
  X(cuMemHostAlloc, void**, size_t, unsigned) \
  X(cuMemFreeHost, void*) \
  X(cuMemHostRegister_v2, void*, size_t, unsigned) \
  X(cuMemHostUnregister, void*) \
  X(cuMemHostGetDevicePointer_v2, Address*, void*, unsigned) \
  X(cuMemPoolCreate, Pool*, const PoolProperties*) \
  X(cuMemPoolDestroy, Pool) \
  X(cuMemPoolSetAttribute, Pool, int, void*) \
  X(cuMemAllocFromPoolAsync, Address*, size_t, Pool, Stream) \
  X(cuMemFreeAsync, Address, Stream) \
  X(cuPointerGetAttributes, unsigned, int*, void**, Address) \
  X(cuMemsetD8Async, Address, unsigned char, size_t, Stream) \
  X(cuMemcpyAsync, Address, Address, size_t, Stream) \
  X(cuMemcpy3DAsync_v2, const Copy3D*, Stream) \
  X(cuArray3DCreate_v2, Array*, const ArrayDescriptor*) \
  X(cuArrayDestroy, Array) \
  X(cuTexObjectCreate, unsigned long long*, const ResourceDescriptor*, const TextureDescriptor*, const void*) \
  X(cuTexObjectDestroy, unsigned long long) \
  X(cuSurfObjectCreate, unsigned long long*, const ResourceDescriptor*) \
  X(cuSurfObjectDestroy, unsigned long long) \
  X(cuModuleLoadDataEx, Module*, const void*, unsigned, int*, void**) \
  X(cuModuleUnload, Module) \
  X(cuModuleGetFunction, Function*, Module, const char*) \
  X(cuFuncGetAttribute, int*, int, Function) \
  X(cuFuncSetAttribute, Function, int, int) \
  X(cuLaunchKernelEx, const LaunchConfig*, Function, void**, void**) \
  X(cuGraphCreate, Graph*, unsigned) \
  X(cuGraphDestroy, Graph) \
  X(cuGraphAddKernelNode_v2, GraphNode*, Graph, const GraphNode*, size_t, const KernelNode*) \
  X(cuGraphAddChildGraphNode, GraphNode*, Graph, const GraphNode*, size_t, Graph) \
  X(cuGraphInstantiateWithFlags, GraphExec*, Graph, unsigned long long) \
  X(cuGraphExecDestroy, GraphExec) \
  X(cuGraphExecKernelNodeSetParams_v2, GraphExec, GraphNode, const KernelNode*) \
  X(cuGraphExecChildGraphNodeSetParams, GraphExec, GraphNode, Graph) \
  X(cuGraphLaunch, GraphExec, Stream)

// Since CUDA 12.3 and 12.4.
#define CUSTOS_OPTIONAL_DRIVER_FUNCTIONS(X) \
  X(cuGraphAddDependencies_v2, Graph, const GraphNode*, const GraphNode*, const Edge*, size_t) \
  X(cuFuncGetParamInfo, Function, size_t, size_t*, size_t*)
// clang-format on

struct Api {
#define X(name, ...) Result (*name)(__VA_ARGS__);
  CUSTOS_DRIVER_FUNCTIONS(X)
  CUSTOS_OPTIONAL_DRIVER_FUNCTIONS(X)
#undef X
};

}  // namespace custos::cu
