#include "program.h"

#include <array>

#include "custos/arguments.h"

namespace custos::opencl {

namespace {

const char* SpaceName(uint32_t qualifier) {
  if (qualifier == CL_KERNEL_ARG_ADDRESS_GLOBAL) return "global";
  if (qualifier == CL_KERNEL_ARG_ADDRESS_LOCAL) return "local";
  if (qualifier == CL_KERNEL_ARG_ADDRESS_CONSTANT) return "constant";
  return "private";
}

}  // namespace

Owned<cl_program> CreateProgram(cl_context context, cl_device_id device, const Napi::Value& code) {
  if (code.IsString()) {
    const std::string source = code.As<Napi::String>();
    const char* text = source.c_str();
    return Owned<cl_program>(CUSTOS_CL_CREATE(clCreateProgramWithSource, context, 1, &text, nullptr));
  }
  const Bytes binary = ToBytes(code);
  const unsigned char* data = binary.data;
  return Owned<cl_program>(
      CUSTOS_CL_CREATE(clCreateProgramWithBinary, context, 1, &device, &binary.size, &data, nullptr));
}

void BuildProgram(cl_program program, cl_device_id device, const std::string& options) {
  const int32_t status = api.clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  // NVIDIA's driver reports what its assembler refuses as an invalid binary.
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY) {
    throw CodedError("BUILD_FAILED", QueryText(api.clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
  }
  Check(status, "clBuildProgram");
}

Napi::Value ProgramBinary(Napi::Env env, cl_program program) {
  auto binary = Napi::Uint8Array::New(env, Query<size_t>(api.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
  unsigned char* data = binary.Data();
  if (binary.ByteLength() > 0) CUSTOS_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return binary;
}

Napi::Value KernelSignature(Napi::Env env, cl_kernel kernel, cl_device_id device) {
  auto parameters = Napi::Array::New(env);
  const auto count = Query<uint32_t>(api.clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
  for (uint32_t i = 0; i < count; i++) {
    auto parameter = Napi::Object::New(env);
    parameter["name"] = QueryText(api.clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_NAME);
    parameter["type"] = QueryText(api.clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_NAME);
    parameter["space"] = SpaceName(Query<uint32_t>(api.clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER));
    parameters[i] = parameter;
  }
  const auto required =
      Query<std::array<size_t, 3>>(api.clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  auto block = Napi::Array::New(env);
  for (uint32_t axis = 0; axis < 3; axis++) block[axis] = static_cast<double>(required[axis]);

  auto signature = Napi::Object::New(env);
  signature["parameters"] = parameters;
  signature["requiredBlock"] = block;
  signature["localBytes"] =
      static_cast<double>(Query<uint64_t>(api.clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE));
  return signature;
}

}  // namespace custos::opencl
