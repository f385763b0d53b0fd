// The part of cuFFT's ABI that the addon uses. test/declarations.cc holds it against cufftXt.h.
#pragma once

#include <cstddef>

#include "driver_api.h"

namespace custos::fft {

using Status = int;
using Handle = int;

constexpr Status kOutOfMemory = 2;
constexpr int kForward = -1;
constexpr int kInverse = 1;
constexpr int kC64ToC64 = 0x29;
constexpr int kF32ToC64 = 0x2a;
constexpr int kC128ToC128 = 0x69;
constexpr int kF64ToC128 = 0x6a;

// clang-format off
#define CUSTOS_FFT_FUNCTIONS(X) \
  X(cufftCreate, Handle*) \
  X(cufftDestroy, Handle) \
  X(cufftSetAutoAllocation, Handle, int) \
  X(cufftMakePlanMany64, Handle, int, long long*, long long*, long long, long long, long long*, long long, long long, \
    int, long long, size_t*) \
  X(cufftSetWorkArea, Handle, void*) \
  X(cufftSetStream, Handle, cu::Stream) \
  X(cufftXtExec, Handle, void*, void*, int)
// clang-format on

struct Api {
#define X(name, ...) Status (*name)(__VA_ARGS__);
  CUSTOS_FFT_FUNCTIONS(X)
#undef X
};

}  // namespace custos::fft
