// A run of cheap float operations, each on the result of the one before, interpreted while that result stays in the
// vector registers. Apart, each would cost a load and a store.
#include "lookups.h"
#include "math.h"

namespace custos::CUSTOS_ISA {
namespace {

#define CUSTOS_EACH(expression)                                \
  _Pragma("GCC unroll 8") for (size_t i = 0; i < Count; i++) { \
    [[maybe_unused]] const V x = results[i];                   \
    results[i] = (expression);                                 \
  }                                                            \
  break

#define CUSTOS_BOTH_FORMS(name, expression)                   \
  case LinkOp::name: {                                        \
    const auto combine = [](V x, V y) { return expression; }; \
    if (link->values) {                                       \
      CUSTOS_EACH(combine(x, value(i)));                      \
    }                                                         \
    const V uniform = Splat<V>(Load<T>(link->uniform));       \
    CUSTOS_EACH(combine(x, uniform));                         \
  }

template <class T, size_t Count>
CUSTOS_INLINE void RunLinks(char* out, const Link* link, const Link* end, size_t at, bool streams) {
  using V = Vector<T>;
  const auto value = [&](size_t i) { return Load<V>(link->values + at + i * sizeof(V)); };
  const auto scaled = [&](size_t i) { return value(i) * Splat<V>(Load<T>(link->uniform)); };
  const auto prefetch = [&] {
    if (!link->ahead) return;
#pragma GCC unroll 8
    for (size_t line = 0; line < Count * sizeof(V); line += kCacheLine) Prefetch(link->ahead + at + line);
  };
  V results[Count];
  prefetch();
#pragma GCC unroll 8
  for (size_t i = 0; i < Count; i++) results[i] = value(i);
  while (++link < end) {
    prefetch();
    // clang-format off
    switch (link->op) {
      CUSTOS_BOTH_FORMS(kAdd, x + y)
      CUSTOS_BOTH_FORMS(kSub, x - y)
      CUSTOS_BOTH_FORMS(kSubFrom, y - x)
      CUSTOS_BOTH_FORMS(kMul, x * y)
      CUSTOS_BOTH_FORMS(kDiv, x / y)
      CUSTOS_BOTH_FORMS(kDivInto, y / x)
      CUSTOS_BOTH_FORMS(kMin, Minimum(x, y))
      CUSTOS_BOTH_FORMS(kMax, Maximum(x, y))
      case LinkOp::kAddScaled: CUSTOS_EACH(x + scaled(i));
      case LinkOp::kSubScaled: CUSTOS_EACH(x - scaled(i));
      case LinkOp::kSquare: CUSTOS_EACH(x * x);
      case LinkOp::kNeg: CUSTOS_EACH(-x);
      case LinkOp::kAbs: CUSTOS_EACH(Abs(x));
      case LinkOp::kSqrt: CUSTOS_EACH(Sqrt(x));
      default: __builtin_unreachable();
    }
    // clang-format on
  }
  if (streams) {
#pragma GCC unroll 8
    for (size_t i = 0; i < Count; i++) StorePastCaches(out + i * sizeof(V), As<Floats>(results[i]));
  } else {
#pragma GCC unroll 8
    for (size_t i = 0; i < Count; i++) Store(out + i * sizeof(V), results[i]);
  }
}

template <class T>
void RunChain(char* out, const Link* links, size_t count, size_t begin, size_t end, bool streams) {
  // Longer steps spread the cost of interpreting, but memory is faster when its streams take turns often. So a short
  // chain that waits on memory goes line by line.
  constexpr size_t kVectors = kVectorBytes < kCacheLine ? 8 : 4;
  const bool by_lines = streams && count <= 2;
  size_t at = begin;
  for (; !by_lines && at + kVectors * kVectorBytes <= end; at += kVectors * kVectorBytes) {
    RunLinks<T, kVectors>(out + (at - begin), links, links + count, at, streams);
  }
  for (; at < end; at += kCacheLine) {
    RunLinks<T, kCacheLine / kVectorBytes>(out + (at - begin), links, links + count, at, streams);
  }
}

}  // namespace

Chain FindChain(DType type) {
  return type == DType::kF32 ? RunChain<float> : type == DType::kF64 ? RunChain<double> : nullptr;
}

}  // namespace custos::CUSTOS_ISA
