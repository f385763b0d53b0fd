// One vector of f32, from memory that holds floats of 32 bits or fewer.
#pragma once

#include "half.h"
#include "vector.h"

namespace custos::CUSTOS_ISA {

CUSTOS_INLINE Bits<Floats> LoadHalfWords(const char* from) {
#if defined(__AVX512F__)
  return As<Bits<Floats>>(_mm512_maskz_cvtepu16_epi32(0xffff, Load<__m256i>(from)));
#elif defined(__AVX2__)
  return As<Bits<Floats>>(_mm256_cvtepu16_epi32(Load<__m128i>(from)));
#else
  const auto words = Load<Vector<uint16_t, 4>>(from);
  return Bits<Floats>{words[0], words[1], words[2], words[3]};
#endif
}

template <DType Stored>
CUSTOS_INLINE Floats LoadFloats(const char* from) {
  if constexpr (Stored == DType::kF32) {
    return Load<Floats>(from);
  } else if constexpr (Stored == DType::kBF16) {
    return As<Floats>(LoadHalfWords(from) << 16);
  } else {
#if defined(__F16C__)
    return FromF16(Load<Halves>(from));
#else
    const Bits<Floats> bits = LoadHalfWords(from), size = bits & 0x7fff;
    constexpr uint32_t kBiasGap = (127 - 15) << 23;
    const Bits<Floats> normal = (size << 13) + kBiasGap;
    // A subnormal is put beside the least normal number, which is then taken away.
    const Floats subnormal = As<Floats>(normal + (1 << 23)) - 0x1p-14f;
    const Bits<Floats> magnitude = size < 0x400    ? As<Bits<Floats>>(subnormal)
                                   : size < 0x7c00 ? normal
                                                   : normal + kBiasGap;
    return As<Floats>(magnitude | (bits & 0x8000) << 16);
#endif
  }
}

}  // namespace custos::CUSTOS_ISA
