// The part of cuSOLVER's ABI that the addon uses. test/declarations.cc holds it against cusolverDn.h.
#pragma once

#include "driver_api.h"

namespace custos::solver {

using Status = int;
using Handle = struct HandleTag*;

constexpr int kLower = 0;
constexpr int kNotTransposed = 0;
constexpr int kNoVectors = 0;
constexpr int kVectors = 1;

// clang-format off
#define CUSTOS_SOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate, Handle*) \
  X(cusolverDnDestroy, Handle) \
  X(cusolverDnSetStream, Handle, cu::Stream)

// Each is cusolverDnS and this name for float, and cusolverDnD for double.
#define CUSTOS_SOLVER_ROUTINES(X, T) \
  X(potrf_bufferSize, Handle, int, int, T*, int, int*) \
  X(potrf, Handle, int, int, T*, int, T*, int, int*) \
  X(getrf_bufferSize, Handle, int, int, T*, int, int*) \
  X(getrf, Handle, int, int, T*, int, T*, int*, int*) \
  X(getrs, Handle, int, int, int, const T*, int, const int*, T*, int, int*) \
  X(laswp, Handle, int, T*, int, int, int, const int*, int) \
  X(geqrf_bufferSize, Handle, int, int, T*, int, int*) \
  X(geqrf, Handle, int, int, T*, int, T*, T*, int, int*) \
  X(orgqr_bufferSize, Handle, int, int, int, const T*, int, const T*, int*) \
  X(orgqr, Handle, int, int, int, T*, int, const T*, T*, int, int*) \
  X(syevd_bufferSize, Handle, int, int, int, const T*, int, const T*, int*) \
  X(syevd, Handle, int, int, int, T*, int, T*, T*, int, int*) \
  X(gesvd_bufferSize, Handle, int, int, int*) \
  X(gesvd, Handle, signed char, signed char, int, int, T*, int, T*, T*, int, T*, int, T*, int, T*, int*)

#define X(name, ...) Status (*name)(__VA_ARGS__);
struct Api { CUSTOS_SOLVER_FUNCTIONS(X) };
template <class T> struct Routines { CUSTOS_SOLVER_ROUTINES(X, T) };
#undef X
// clang-format on

}  // namespace custos::solver
