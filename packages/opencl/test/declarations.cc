// Compiles only if every declaration of ours agrees with the Khronos headers.
#define CL_TARGET_OPENCL_VERSION 120
#include "../native/declarations.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <type_traits>

using namespace custos::opencl;

#define SAME_TYPE(result, name, parameters) \
  static_assert(std::is_same_v<decltype(&name), result(CUSTOS_CL_CALL*) parameters>, #name);
CUSTOS_CL_FUNCTIONS(SAME_TYPE)

#define SAME_VALUE(name, value) static_assert(name == value, #name);
CUSTOS_CL_CONSTANTS(SAME_VALUE)
CUSTOS_CL_ERRORS(SAME_VALUE)
