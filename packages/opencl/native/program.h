// Building programs, and asking the driver about their kernels.
#pragma once

#include <napi.h>

#include "driver.h"

namespace custos::opencl {

// `code` is source text or a typed array with a binary.
Owned<cl_program> CreateProgram(cl_context context, cl_device_id device, const Napi::Value& code);

// For any thread. A refusal has the code BUILD_FAILED, and the log as its message.
void BuildProgram(cl_program program, cl_device_id device, const std::string& options);

Napi::Value ProgramBinary(Napi::Env env, cl_program program);

// The program must have been built from source with -cl-kernel-arg-info.
Napi::Value KernelSignature(Napi::Env env, cl_kernel kernel, cl_device_id device);

}  // namespace custos::opencl
