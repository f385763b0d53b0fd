#include "driver.h"

#include <mutex>

#include "custos/arguments.h"
#include "custos/shared_library.h"

namespace custos::opencl {

Api api;

namespace {

void Bind(const std::string& path) {
  const SharedLibrary library(path);
  Api bound;
#define CUSTOS_CL_BIND(result, name, parameters) library.Bind(bound.name, #name);
  CUSTOS_CL_FUNCTIONS(CUSTOS_CL_BIND)
#undef CUSTOS_CL_BIND
  api = bound;
}

std::vector<cl_platform_id> Platforms() {
  uint32_t count = 0;
  const int32_t status = api.clGetPlatformIDs(0, nullptr, &count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR) return {};
  Check(status, "clGetPlatformIDs");
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) CUSTOS_CL(clGetPlatformIDs, count, platforms.data(), nullptr);
  return platforms;
}

}  // namespace

std::vector<Device> LoadDevices(const std::string& library) {
  // Some drivers set themselves up in these calls, and not safely from two threads.
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!api.clGetPlatformIDs) Bind(library);
  std::vector<Device> devices;
  for (const cl_platform_id platform : Platforms()) {
    // A driver whose hardware is gone must not hide the other platforms.
    uint32_t count = 0;
    if (api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> ids(count);
    if (api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr) != CL_SUCCESS) continue;
    for (const cl_device_id id : ids) devices.push_back({platform, id});
  }
  return devices;
}

std::string ErrorName(int32_t status) {
#define CUSTOS_CL_NAME(name, value) \
  if (status == name) return #name;
  CUSTOS_CL_ERRORS(CUSTOS_CL_NAME)
#undef CUSTOS_CL_NAME
  return "OpenCL error " + std::to_string(status);
}

void Fail(int32_t status, const char* call) {
  const std::string name = ErrorName(status);
  throw CodedError(name, std::string(call) + " failed with " + name);
}

}  // namespace custos::opencl
