// The ICD loader's functions, checked calls of them, and owning handles.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "declarations.h"

namespace custos::opencl {

#define CUSTOS_CL_CONSTANT(name, value) constexpr auto name = value;
CUSTOS_CL_CONSTANTS(CUSTOS_CL_CONSTANT)
CUSTOS_CL_ERRORS(CUSTOS_CL_CONSTANT)
#undef CUSTOS_CL_CONSTANT

struct Api {
#define CUSTOS_CL_MEMBER(result, name, parameters) result(CUSTOS_CL_CALL* name) parameters;
  CUSTOS_CL_FUNCTIONS(CUSTOS_CL_MEMBER)
#undef CUSTOS_CL_MEMBER
};

// Filled once, by the first LoadDevices that succeeds. Every OpenCL object comes from a device, so none precedes that.
extern Api api;

struct Device {
  cl_platform_id platform;
  cl_device_id id;
};

// Loads the library unless one is loaded, and gives the devices of every platform that answers. For any thread.
std::vector<Device> LoadDevices(const std::string& library);

std::string ErrorName(int32_t status);
[[noreturn]] void Fail(int32_t status, const char* call);

inline void Check(int32_t status, const char* call) {
  if (status != CL_SUCCESS) Fail(status, call);
}

#define CUSTOS_CL(name, ...) ::custos::opencl::Check(::custos::opencl::api.name(__VA_ARGS__), #name)
// For the functions that return an object and take the status last.
#define CUSTOS_CL_CREATE(name, ...) ::custos::opencl::Create(::custos::opencl::api.name, #name, __VA_ARGS__)

template <typename Function, typename... Arguments>
auto Create(Function function, const char* call, Arguments... arguments) {
  int32_t status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  Check(status, call);
  return object;
}

struct Release {
  void operator()(cl_context object) const { api.clReleaseContext(object); }
  void operator()(cl_command_queue object) const { api.clReleaseCommandQueue(object); }
  void operator()(cl_mem object) const { api.clReleaseMemObject(object); }
  void operator()(cl_program object) const { api.clReleaseProgram(object); }
  void operator()(cl_kernel object) const { api.clReleaseKernel(object); }
  void operator()(cl_event object) const { api.clReleaseEvent(object); }
};

template <typename Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

// The answer of a clGet...Info function. `subject` is its arguments up to and including the parameter's name.
template <typename Value, typename Function, typename... Subject>
Value Query(Function function, Subject... subject) {
  Value value{};
  Check(function(subject..., sizeof value, &value, nullptr), "a query");
  return value;
}

template <typename Value, typename Function, typename... Subject>
std::vector<Value> QueryList(Function function, Subject... subject) {
  size_t bytes = 0;
  Check(function(subject..., 0, nullptr, &bytes), "a query");
  std::vector<Value> values(bytes / sizeof(Value));
  if (!values.empty()) Check(function(subject..., values.size() * sizeof(Value), values.data(), nullptr), "a query");
  return values;
}

template <typename Function, typename... Subject>
std::string QueryText(Function function, Subject... subject) {
  std::vector<char> text = QueryList<char>(function, subject...);
  text.push_back('\0');
  return text.data();
}

}  // namespace custos::opencl
