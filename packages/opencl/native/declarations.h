// The part of OpenCL 1.2 that the addon uses, as lists, so that it builds with no SDK and a test can hold each entry
// against the Khronos headers.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef _WIN32
#define CUSTOS_CL_CALL __stdcall
#else
#define CUSTOS_CL_CALL
#endif

using cl_platform_id = struct _cl_platform_id*;
using cl_device_id = struct _cl_device_id*;
using cl_context = struct _cl_context*;
using cl_command_queue = struct _cl_command_queue*;
using cl_mem = struct _cl_mem*;
using cl_program = struct _cl_program*;
using cl_kernel = struct _cl_kernel*;
using cl_event = struct _cl_event*;

namespace custos::opencl {
using ContextCallback = void(CUSTOS_CL_CALL*)(const char*, const void*, size_t, void*);
using BuildCallback = void(CUSTOS_CL_CALL*)(cl_program, void*);
}  // namespace custos::opencl

// clang-format off
// X(result, name, parameters)
#define CUSTOS_CL_FUNCTIONS(X) \
  X(int32_t, clGetPlatformIDs, (uint32_t, cl_platform_id*, uint32_t*)) \
  X(int32_t, clGetPlatformInfo, (cl_platform_id, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clGetDeviceIDs, (cl_platform_id, uint64_t, uint32_t, cl_device_id*, uint32_t*)) \
  X(int32_t, clGetDeviceInfo, (cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(cl_context, clCreateContext, (const intptr_t*, uint32_t, const cl_device_id*, ContextCallback, void*, int32_t*)) \
  X(int32_t, clReleaseContext, (cl_context)) \
  X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, uint64_t, int32_t*)) \
  X(int32_t, clReleaseCommandQueue, (cl_command_queue)) \
  X(cl_mem, clCreateBuffer, (cl_context, uint64_t, size_t, void*, int32_t*)) \
  X(int32_t, clReleaseMemObject, (cl_mem)) \
  X(cl_program, clCreateProgramWithSource, (cl_context, uint32_t, const char**, const size_t*, int32_t*)) \
  X(cl_program, clCreateProgramWithBinary, \
    (cl_context, uint32_t, const cl_device_id*, const size_t*, const unsigned char**, int32_t*, int32_t*)) \
  X(int32_t, clBuildProgram, (cl_program, uint32_t, const cl_device_id*, const char*, BuildCallback, void*)) \
  X(int32_t, clGetProgramInfo, (cl_program, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clGetProgramBuildInfo, (cl_program, cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clReleaseProgram, (cl_program)) \
  X(cl_kernel, clCreateKernel, (cl_program, const char*, int32_t*)) \
  X(int32_t, clGetKernelInfo, (cl_kernel, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clGetKernelArgInfo, (cl_kernel, uint32_t, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clGetKernelWorkGroupInfo, (cl_kernel, cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clSetKernelArg, (cl_kernel, uint32_t, size_t, const void*)) \
  X(int32_t, clReleaseKernel, (cl_kernel)) \
  X(int32_t, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, uint32_t, const size_t*, const size_t*, \
                                      const size_t*, uint32_t, const cl_event*, cl_event*)) \
  X(int32_t, clEnqueueReadBuffer, \
    (cl_command_queue, cl_mem, uint32_t, size_t, size_t, void*, uint32_t, const cl_event*, cl_event*)) \
  X(int32_t, clEnqueueWriteBuffer, \
    (cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void*, uint32_t, const cl_event*, cl_event*)) \
  X(int32_t, clEnqueueFillBuffer, \
    (cl_command_queue, cl_mem, const void*, size_t, size_t, size_t, uint32_t, const cl_event*, cl_event*)) \
  X(void*, clEnqueueMapBuffer, \
    (cl_command_queue, cl_mem, uint32_t, uint64_t, size_t, size_t, uint32_t, const cl_event*, cl_event*, int32_t*)) \
  X(int32_t, clEnqueueUnmapMemObject, (cl_command_queue, cl_mem, void*, uint32_t, const cl_event*, cl_event*)) \
  X(int32_t, clEnqueueMarkerWithWaitList, (cl_command_queue, uint32_t, const cl_event*, cl_event*)) \
  X(int32_t, clWaitForEvents, (uint32_t, const cl_event*)) \
  X(int32_t, clGetEventInfo, (cl_event, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clGetEventProfilingInfo, (cl_event, uint32_t, size_t, void*, size_t*)) \
  X(int32_t, clReleaseEvent, (cl_event)) \
  X(int32_t, clFlush, (cl_command_queue)) \
  X(int32_t, clFinish, (cl_command_queue))

// X(name, value)
#define CUSTOS_CL_CONSTANTS(X) \
  X(CL_SUCCESS, 0) \
  X(CL_COMPLETE, 0) \
  X(CL_FALSE, 0) \
  X(CL_TRUE, 1) \
  X(CL_PLATFORM_VERSION, 0x0901) \
  X(CL_PLATFORM_NAME, 0x0902) \
  X(CL_DEVICE_TYPE_CPU, 2) \
  X(CL_DEVICE_TYPE_GPU, 4) \
  X(CL_DEVICE_TYPE_ALL, 0xFFFFFFFF) \
  X(CL_DEVICE_TYPE, 0x1000) \
  X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
  X(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
  X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
  X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
  X(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017) \
  X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) \
  X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
  X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
  X(CL_DEVICE_ENDIAN_LITTLE, 0x1026) \
  X(CL_DEVICE_AVAILABLE, 0x1027) \
  X(CL_DEVICE_COMPILER_AVAILABLE, 0x1028) \
  X(CL_DEVICE_NAME, 0x102B) \
  X(CL_DRIVER_VERSION, 0x102D) \
  X(CL_DEVICE_VERSION, 0x102F) \
  X(CL_DEVICE_EXTENSIONS, 0x1030) \
  X(CL_DEVICE_HOST_UNIFIED_MEMORY, 0x1035) \
  X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 0x80) \
  X(CL_CONTEXT_PLATFORM, 0x1084) \
  X(CL_QUEUE_PROFILING_ENABLE, 2) \
  X(CL_MEM_READ_WRITE, 1) \
  X(CL_MEM_USE_HOST_PTR, 8) \
  X(CL_MEM_ALLOC_HOST_PTR, 16) \
  X(CL_MAP_READ, 1) \
  X(CL_MAP_WRITE, 2) \
  X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
  X(CL_PROGRAM_BINARIES, 0x1166) \
  X(CL_PROGRAM_KERNEL_NAMES, 0x1168) \
  X(CL_PROGRAM_BUILD_LOG, 0x1183) \
  X(CL_KERNEL_NUM_ARGS, 0x1191) \
  X(CL_KERNEL_ARG_ADDRESS_QUALIFIER, 0x1196) \
  X(CL_KERNEL_ARG_TYPE_NAME, 0x1198) \
  X(CL_KERNEL_ARG_NAME, 0x119A) \
  X(CL_KERNEL_ARG_ADDRESS_GLOBAL, 0x119B) \
  X(CL_KERNEL_ARG_ADDRESS_LOCAL, 0x119C) \
  X(CL_KERNEL_ARG_ADDRESS_CONSTANT, 0x119D) \
  X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
  X(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 0x11B1) \
  X(CL_KERNEL_LOCAL_MEM_SIZE, 0x11B2) \
  X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3) \
  X(CL_PROFILING_COMMAND_START, 0x1282) \
  X(CL_PROFILING_COMMAND_END, 0x1283)

// X(name, value)
#define CUSTOS_CL_ERRORS(X) \
  X(CL_DEVICE_NOT_FOUND, -1) \
  X(CL_DEVICE_NOT_AVAILABLE, -2) \
  X(CL_COMPILER_NOT_AVAILABLE, -3) \
  X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(CL_OUT_OF_RESOURCES, -5) \
  X(CL_OUT_OF_HOST_MEMORY, -6) \
  X(CL_PROFILING_INFO_NOT_AVAILABLE, -7) \
  X(CL_BUILD_PROGRAM_FAILURE, -11) \
  X(CL_MAP_FAILURE, -12) \
  X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14) \
  X(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, -19) \
  X(CL_INVALID_VALUE, -30) \
  X(CL_INVALID_PLATFORM, -32) \
  X(CL_INVALID_DEVICE, -33) \
  X(CL_INVALID_CONTEXT, -34) \
  X(CL_INVALID_QUEUE_PROPERTIES, -35) \
  X(CL_INVALID_COMMAND_QUEUE, -36) \
  X(CL_INVALID_HOST_PTR, -37) \
  X(CL_INVALID_MEM_OBJECT, -38) \
  X(CL_INVALID_BINARY, -42) \
  X(CL_INVALID_BUILD_OPTIONS, -43) \
  X(CL_INVALID_PROGRAM, -44) \
  X(CL_INVALID_PROGRAM_EXECUTABLE, -45) \
  X(CL_INVALID_KERNEL_NAME, -46) \
  X(CL_INVALID_KERNEL_DEFINITION, -47) \
  X(CL_INVALID_KERNEL, -48) \
  X(CL_INVALID_ARG_INDEX, -49) \
  X(CL_INVALID_ARG_VALUE, -50) \
  X(CL_INVALID_ARG_SIZE, -51) \
  X(CL_INVALID_KERNEL_ARGS, -52) \
  X(CL_INVALID_WORK_DIMENSION, -53) \
  X(CL_INVALID_WORK_GROUP_SIZE, -54) \
  X(CL_INVALID_WORK_ITEM_SIZE, -55) \
  X(CL_INVALID_EVENT, -58) \
  X(CL_INVALID_OPERATION, -59) \
  X(CL_INVALID_BUFFER_SIZE, -61) \
  X(CL_INVALID_GLOBAL_WORK_SIZE, -63) \
  X(CL_PLATFORM_NOT_FOUND_KHR, -1001)
// clang-format on
