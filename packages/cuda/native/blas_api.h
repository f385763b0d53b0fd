// The part of cuBLASLt's ABI that the addon uses. test/declarations.cc holds it against cublasLt.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "driver_api.h"

namespace custos::lt {

using Status = int;
using Handle = struct HandleTag*;
using Operation = struct OperationTag*;
using Layout = struct LayoutTag*;
using Preference = struct PreferenceTag*;

constexpr Status kNotSupported = 15;
constexpr int kF32 = 0;
constexpr int kF64 = 1;
constexpr int kF16 = 2;
constexpr int kI8 = 3;
constexpr int kI32 = 10;
constexpr int kBF16 = 14;
constexpr int kComputeF32 = 68;
constexpr int kComputeF64 = 70;
constexpr int kComputeI32 = 72;
constexpr int kComputeTF32 = 77;
constexpr int kTransposeA = 3;
constexpr int kTransposeB = 4;
constexpr int kEpilogue = 7;
constexpr int kBiasPointer = 8;
constexpr int kBatchCount = 5;
constexpr int kBatchStride = 6;
constexpr int kMaxWorkspace = 1;
constexpr int kReductionMask = 3;
// Those of B, C and D follow.
constexpr int kAlignmentA = 5;
constexpr uint32_t kReduceInComputeType = 2;
// The last two combine.
constexpr uint32_t kNoEpilogue = 1;
constexpr uint32_t kRelu = 2;
constexpr uint32_t kBias = 4;

struct Algorithm {
  uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  Status status;
  int unused[5];
};

// clang-format off
#define CUSTOS_BLAS_FUNCTIONS(X) \
  X(cublasLtCreate, Handle*) \
  X(cublasLtDestroy, Handle) \
  X(cublasLtMatmulDescCreate, Operation*, int, int) \
  X(cublasLtMatmulDescDestroy, Operation) \
  X(cublasLtMatmulDescSetAttribute, Operation, int, const void*, size_t) \
  X(cublasLtMatrixLayoutCreate, Layout*, int, uint64_t, uint64_t, int64_t) \
  X(cublasLtMatrixLayoutDestroy, Layout) \
  X(cublasLtMatrixLayoutSetAttribute, Layout, int, const void*, size_t) \
  X(cublasLtMatmulPreferenceCreate, Preference*) \
  X(cublasLtMatmulPreferenceDestroy, Preference) \
  X(cublasLtMatmulPreferenceSetAttribute, Preference, int, const void*, size_t) \
  X(cublasLtMatmulAlgoGetHeuristic, Handle, Operation, Layout, Layout, Layout, Layout, Preference, int, Heuristic*, \
    int*) \
  X(cublasLtMatmul, Handle, Operation, const void*, const void*, Layout, const void*, Layout, const void*, \
    const void*, Layout, void*, Layout, const Algorithm*, void*, size_t, cu::Stream)
// clang-format on

struct Api {
#define X(name, ...) Status (*name)(__VA_ARGS__);
  CUSTOS_BLAS_FUNCTIONS(X)
#undef X
  const char* (*cublasLtGetStatusName)(Status);
};

}  // namespace custos::lt
