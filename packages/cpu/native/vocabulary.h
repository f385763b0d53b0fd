// The names in kernel descriptions. TypeScript encodes each by its place in these lists, which the addon exports.
#pragma once

#include <cstdint>

// clang-format off
#define CUSTOS_DTYPES(X) \
  X(kBool, "bool") X(kI8, "i8") X(kU8, "u8") X(kI16, "i16") X(kU16, "u16") X(kI32, "i32") X(kU32, "u32") \
  X(kI64, "i64") X(kU64, "u64") X(kF16, "f16") X(kBF16, "bf16") X(kF32, "f32") X(kF64, "f64")

#define CUSTOS_OPS(X) \
  X(kSqrt, "sqrt") X(kRsqrt, "rsqrt") X(kExp, "exp") X(kExpm1, "expm1") X(kLog, "log") X(kLog1p, "log1p") \
  X(kSin, "sin") X(kCos, "cos") X(kTan, "tan") X(kAsin, "asin") X(kAcos, "acos") X(kAtan, "atan") X(kTanh, "tanh") \
  X(kErf, "erf") X(kFloor, "floor") X(kCeil, "ceil") X(kRound, "round") X(kTrunc, "trunc") X(kNeg, "neg") \
  X(kAbs, "abs") X(kNot, "not") \
  X(kAdd, "add") X(kSub, "sub") X(kMul, "mul") X(kDiv, "div") X(kRem, "rem") X(kPow, "pow") X(kAtan2, "atan2") \
  X(kMin, "min") X(kMax, "max") X(kAnd, "and") X(kOr, "or") X(kXor, "xor") X(kShl, "shl") X(kShr, "shr") \
  X(kEq, "eq") X(kNe, "ne") X(kLt, "lt") X(kLe, "le") \
  X(kCast, "cast") X(kBitcast, "bitcast") X(kSelect, "select") X(kLoad, "load") X(kScalar, "scalar") \
  X(kConst, "const") X(kPosition, "position") X(kCheckIndex, "checkIndex") X(kGather, "gather") X(kNarrow, "narrow") \
  X(kPhilox, "philox") X(kReduce, "reduce") X(kFailIf, "failIf")

#define CUSTOS_REDUCERS(X) \
  X(kSum, "sum") X(kProd, "prod") X(kMax, "max") X(kMin, "min") X(kArgmax, "argmax") X(kArgmin, "argmin")

// Products begin at gemm, which stands for a fused gemm too, and end before attention.
#define CUSTOS_KINDS(X) \
  X(kMap, "map") X(kReduce, "reduce") X(kScatter, "scatter") X(kScan, "scan") X(kSort, "sort") X(kGemm, "gemm") \
  X(kQuantizedGemm, "quantizedGemm") X(kConv, "conv") X(kAttention, "attention") X(kAttentionGrad, "attentionGrad") \
  X(kFactorize, "factorize") X(kFft, "fft")

#define CUSTOS_COMBINES(X) X(kSet, "set") X(kAdd, "add") X(kMax, "max")
// clang-format on

#define CUSTOS_ENUMERATOR(enumerator, name) enumerator,

namespace custos {

enum class DType : uint8_t { CUSTOS_DTYPES(CUSTOS_ENUMERATOR) kCount };
enum class Op : uint8_t { CUSTOS_OPS(CUSTOS_ENUMERATOR) kCount };
enum class Reducer : uint8_t { CUSTOS_REDUCERS(CUSTOS_ENUMERATOR) kCount };
enum class Kind : uint8_t { CUSTOS_KINDS(CUSTOS_ENUMERATOR) kCount };
enum class Combine : uint8_t { CUSTOS_COMBINES(CUSTOS_ENUMERATOR) kCount };

}  // namespace custos
