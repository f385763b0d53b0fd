// The part of NVRTC's ABI that the addon uses. test/declarations.cc holds it against nvrtc.h.
#pragma once

#include <cstddef>

namespace custos::nvrtc {

using Result = int;
using Program = struct ProgramTag*;

// clang-format off
#define CUSTOS_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion, int*, int*) \
  X(nvrtcGetNumSupportedArchs, int*) \
  X(nvrtcGetSupportedArchs, int*) \
  X(nvrtcCreateProgram, Program*, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, Program*) \
  X(nvrtcAddNameExpression, Program, const char*) \
  X(nvrtcGetLoweredName, Program, const char*, const char**) \
  X(nvrtcCompileProgram, Program, int, const char* const*) \
  X(nvrtcGetProgramLogSize, Program, size_t*) \
  X(nvrtcGetProgramLog, Program, char*) \
  X(nvrtcGetCUBINSize, Program, size_t*) \
  X(nvrtcGetCUBIN, Program, char*) \
  X(nvrtcGetPTXSize, Program, size_t*) \
  X(nvrtcGetPTX, Program, char*)
// clang-format on

struct Api {
#define X(name, ...) Result (*name)(__VA_ARGS__);
  CUSTOS_NVRTC_FUNCTIONS(X)
#undef X
  const char* (*nvrtcGetErrorString)(Result);
};

}  // namespace custos::nvrtc
