// Products of bf16 by the processor's own dot product. Only the instruction sets that have one compile this.
#include "../factor.h"

namespace custos::CUSTOS_ISA {
namespace {

struct BF16Pairs {
  using Stored = uint16_t;
  using Word = uint32_t;
  using Sum = float;
  static constexpr size_t kPerWord = 2;
  static CUSTOS_INLINE Words Widen(Vector<uint16_t> stored) { return As<Words>(stored); }
  static CUSTOS_INLINE Floats Add(Words a, Words b, Floats sums) {
#if defined(__aarch64__)
    return vbfdotq_f32(sums, As<bfloat16x8_t>(a), As<bfloat16x8_t>(b));
#else
    return _mm512_dpbf16_ps(sums, As<__m512bh>(a), As<__m512bh>(b));
#endif
  }
};

}  // namespace

constexpr Factor kBF16Pairs = MakeFactor<BF16Pairs>();

}  // namespace custos::CUSTOS_ISA
