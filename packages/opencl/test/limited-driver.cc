// The system's OpenCL, with every kernel held to groups of LIMIT work items. What it does not define, the loader does.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

template <typename Function>
static Function* Real(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name));
}

extern "C" int32_t clGetKernelWorkGroupInfo(void* kernel, void* device, uint32_t name, size_t size, void* value,
                                            size_t* given) {
  const int32_t status = Real(clGetKernelWorkGroupInfo, __func__)(kernel, device, name, size, value, given);
  constexpr uint32_t kWorkGroupSize = 0x11B0;
  if (status == 0 && name == kWorkGroupSize && value) *static_cast<size_t*>(value) = LIMIT;
  return status;
}

extern "C" int32_t clEnqueueNDRangeKernel(void* queue, void* kernel, uint32_t axes, const size_t* offset,
                                          const size_t* global, const size_t* local, uint32_t waits, void* list,
                                          void* event) {
  constexpr int32_t kInvalidWorkGroupSize = -54;
  if (local[0] * local[1] * local[2] > LIMIT) return kInvalidWorkGroupSize;
  return Real(clEnqueueNDRangeKernel, __func__)(queue, kernel, axes, offset, global, local, waits, list, event);
}
