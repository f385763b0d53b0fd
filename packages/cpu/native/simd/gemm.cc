// The factors that every instruction set multiplies.
#include "factor.h"
#include "lookups.h"

namespace custos::CUSTOS_ISA {
namespace {

template <class Format>
constexpr Factor kFactor = MakeFactor<Format>();

}  // namespace

// clang-format off
const Factor* FindFactor(DType dtype) {
  switch (dtype) {
    case DType::kI8: return &kFactor<I8Pairs>;
    case DType::kF16: return &kFactor<Widened<DType::kF16>>;
    case DType::kBF16: return &kFactor<Widened<DType::kBF16>>;
    case DType::kF32: return &kFactor<Plain<float>>;
    case DType::kF64: return &kFactor<Plain<double>>;
    default: return nullptr;
  }
}
// clang-format on

GemmPrimitive FindGemm(DType type) {
  return type == DType::kF32 || type == DType::kF64 ? FindFactor(type)->gemm : GemmPrimitive{};
}

}  // namespace custos::CUSTOS_ISA
