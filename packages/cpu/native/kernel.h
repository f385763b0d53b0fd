// A kernel description, as in core's ir/kernel.ts and ir/node.ts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "vocabulary.h"

namespace custos {

constexpr size_t kMaxRank = 64;
constexpr size_t kMaxOperands = 64;
constexpr size_t kMaxScalars = 128;
// The operand that a product writes.
constexpr size_t kProductResult = 2;

using Sizes = std::vector<int64_t>;

struct Operand {
  DType dtype;
  // In elements, one for each axis.
  Sizes strides;
  // What its span covers.
  Sizes shape;
};

struct Node {
  Op op;
  DType type;
  std::vector<int> args;
  // The operand of a load or gather, a scalar's slot, a Philox word, a Reducer, or the DType to narrow to.
  int choice;
  // A constant's bits, a position's start, an index's extent, or a gather's stride.
  int64_t number;
  // A position's.
  Sizes strides;
  // A check's fault word, or -1.
  int word = -1;
  // Whether a sum's terms have 16 bits at most.
  bool small_terms = false;
};

struct Store {
  int operand;
  int node;
};

// Each kind uses only some of the members.
struct Kernel {
  Kind kind;
  // Products and attention have none.
  Sizes shape;
  // The fault words are not among them: where there are `checks`, they follow in each command.
  std::vector<Operand> operands;
  int checks = 0;
  // The fault word of a scatter or scan that is itself a check, or -1.
  int word = -1;

  std::vector<DType> scalars;
  std::vector<Node> nodes;
  // A scatter has one: its target and value.
  std::vector<Store> stores;
  size_t kept_axes = 0;

  int index = 0;
  int64_t index_stride = 0;
  Combine combine = Combine::kSet;

  // Of a scan.
  Reducer reducer = Reducer::kSum;

  // For each output of a sort, whether it takes places rather than values.
  std::vector<bool> sorts_places;
  bool descending = false;
  int64_t count = 0;

  // Of a product or attention: whatever the operands' shapes do not tell.
  std::vector<double> parameters;
  // Every product has one, if only to copy: a map whose operands are the sums, the kernel's last few, and the result.
  std::shared_ptr<const Kernel> epilogue;

  // How many of a product's operands come before its epilogue's inputs.
  size_t OwnOperands() const { return operands.size() + 2 - epilogue->operands.size(); }
};

// The bytes that a kernel can touch, relative to an operand's offset.
struct Span {
  int64_t begin;
  int64_t end;
};

// Reads what src/native/encode.ts wrote. Throws unless the kernel, when run, stays within its spans.
Kernel DecodeKernel(const double* words, size_t count);
std::vector<Span> SpansOf(const Kernel& kernel);

constexpr size_t StoredBytes(DType dtype) {
  constexpr uint8_t kBytes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  return kBytes[static_cast<size_t>(dtype)];
}

constexpr size_t RegisterBytes(DType dtype) { return StoredBytes(dtype) == 8 ? 8 : 4; }

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16; }

constexpr bool IsWideInteger(DType dtype) { return dtype >= DType::kI32 && dtype <= DType::kU64; }

constexpr bool FindsPlace(Reducer reducer) { return reducer == Reducer::kArgmax || reducer == Reducer::kArgmin; }

constexpr DType ValueTypeOf(DType dtype) {
  if (dtype == DType::kBool || StoredBytes(dtype) >= 4) return dtype;
  return IsFloat(dtype) ? DType::kF32 : dtype == DType::kI8 || dtype == DType::kI16 ? DType::kI32 : DType::kU32;
}

int64_t Product(const Sizes& sizes);

template <class T>
constexpr T DivideUp(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
constexpr T RoundUp(T a, T unit) {
  return DivideUp(a, unit) * unit;
}

}  // namespace custos
