// The processor's own conversions between f32 and f16, where it has them.
#pragma once

#include "vector.h"

#if defined(__F16C__)

namespace custos::CUSTOS_ISA {

using Halves = Vector<uint16_t, kLanes<float>>;

#if defined(__AVX512F__)
CUSTOS_INLINE Floats FromF16(Halves bits) { return _mm512_maskz_cvtph_ps(0xffff, As<__m256i>(bits)); }
CUSTOS_INLINE Halves ToF16(Floats x) { return As<Halves>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT)); }
#else
CUSTOS_INLINE Floats FromF16(Halves bits) { return _mm256_cvtph_ps(As<__m128i>(bits)); }
CUSTOS_INLINE Halves ToF16(Floats x) { return As<Halves>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
#endif

CUSTOS_INLINE void StorePastCaches(char* to, Halves bits) {
#if defined(__SANITIZE_ADDRESS__)
  Store(to, bits);
#elif defined(__AVX512F__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), As<__m256i>(bits));
#else
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), As<__m128i>(bits));
#endif
}

}  // namespace custos::CUSTOS_ISA

#endif
