// Casts between value types, and the way in and out of the dtypes that exist only in memory.
#include "half.h"
#include "lookups.h"
#include "vector.h"

namespace custos::CUSTOS_ISA {
namespace {

// The compiler vectorises the inner loop, and does so better than __builtin_convertvector where widths differ.
template <class From, class To, To (*Function)(From)>
void Convert(char* out, const char* in, const char*, const char*, size_t n, uintptr_t ahead) {
  for (size_t first = 0; first < n; first += kGranule) {
    Prefetch(ahead + first * sizeof(From));
    const char* from = in + first * sizeof(From);
    char* to = out + first * sizeof(To);
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety) unroll(disable)
#else
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
    for (size_t i = 0; i < kGranule; i++) {
      reinterpret_cast<To*>(to)[i] = Function(reinterpret_cast<const From*>(from)[i]);
    }
  }
}

template <class From, class To>
CUSTOS_INLINE To Cast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kMost = static_cast<To>(static_cast<std::make_unsigned_t<To>>(-1) >> (std::is_signed_v<To> ? 1 : 0));
    constexpr From kLeast = static_cast<From>(static_cast<To>(~kMost));
    constexpr From kPast = static_cast<From>(kMost / 2 + 1) * 2;
    const From floored = value < kLeast ? kLeast : value;
    const To inside = static_cast<To>(floored < kPast ? floored : 0);
    return value >= kPast ? kMost : inside;
  } else {
    return static_cast<To>(value);
  }
}

template <class From>
CUSTOS_INLINE uint32_t IsTrue(From value) {
  return value != 0;
}

template <class From, class To>
constexpr Elementwise kCast = Convert<From, To, Cast<From, To>>;

template <class From>
Elementwise FindCastFrom(DType to) {
  // clang-format off
  switch (to) {
    case DType::kBool: return Convert<From, uint32_t, IsTrue<From>>;
    case DType::kI32: return kCast<From, int32_t>;
    case DType::kU32: return kCast<From, uint32_t>;
    case DType::kI64: return kCast<From, int64_t>;
    case DType::kU64: return kCast<From, uint64_t>;
    case DType::kF32: return kCast<From, float>;
    case DType::kF64: return kCast<From, double>;
    default: return nullptr;
  }
  // clang-format on
}

CUSTOS_INLINE uint16_t ToBF16(uint32_t bits) {
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return static_cast<uint16_t>(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : rounded) >> 16);
}

template <class From, class To, To (*Function)(From)>
void ConvertVectors(char* out, const char* in, const char*, const char*, size_t n, uintptr_t ahead) {
  const size_t vectors = (n + kLanes<float> - 1) / kLanes<float>;
#pragma GCC unroll 4
  for (size_t i = 0; i < vectors; i++) {
    Prefetch(ahead + i * sizeof(From));
    Store(out + i * sizeof(To), Function(Load<From>(in + i * sizeof(From))));
  }
}

#if defined(__F16C__)

constexpr Elementwise PackF16 = ConvertVectors<Floats, Halves, ToF16>;

#else

constexpr uint32_t kBiasGap = (127 - 15) << 23;

CUSTOS_INLINE uint16_t ToF16(uint32_t bits) {
  const uint32_t size = bits & 0x7fffffff;
  const uint32_t normal = (size - kBiasGap + 0xfff + ((size >> 13) & 1)) >> 13;
  // Beside ½, the last place of an f32 is that of a subnormal f16.
  const uint32_t subnormal = As<uint32_t>(As<float>(size) + 0.5f) - As<uint32_t>(0.5f);
  const uint32_t finite = size < As<uint32_t>(0x1p-14f) ? subnormal : normal;
  const uint32_t beyond = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  return static_cast<uint16_t>((size < As<uint32_t>(0x1p16f) ? finite : beyond) | ((bits >> 16) & 0x8000));
}

constexpr Elementwise PackF16 = Convert<uint32_t, uint16_t, ToF16>;

#endif

}  // namespace

// clang-format off
Elementwise FindCast(DType from, DType to) {
  switch (from) {
    case DType::kBool:
    case DType::kI32: return FindCastFrom<int32_t>(to);
    case DType::kU32: return FindCastFrom<uint32_t>(to);
    case DType::kI64: return FindCastFrom<int64_t>(to);
    case DType::kU64: return FindCastFrom<uint64_t>(to);
    case DType::kF32: return FindCastFrom<float>(to);
    case DType::kF64: return FindCastFrom<double>(to);
    default: return nullptr;
  }
}

Elementwise FindWiden(DType dtype) {
  switch (dtype) {
    case DType::kBool: return Convert<uint8_t, uint32_t, IsTrue<uint8_t>>;
    case DType::kI8: return kCast<int8_t, int32_t>;
    case DType::kU8: return kCast<uint8_t, uint32_t>;
    case DType::kI16: return kCast<int16_t, int32_t>;
    case DType::kU16: return kCast<uint16_t, uint32_t>;
    case DType::kF16: return ConvertVectors<Halves, Floats, FromF16>;
    case DType::kBF16: return ConvertVectors<Halves, Floats, FromBF16>;
    default: return nullptr;
  }
}

Elementwise FindPack(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kI8:
    case DType::kU8: return kCast<uint32_t, uint8_t>;
    case DType::kI16:
    case DType::kU16: return kCast<uint32_t, uint16_t>;
    case DType::kF16: return PackF16;
    case DType::kBF16: return Convert<uint32_t, uint16_t, ToBF16>;
    default: return nullptr;
  }
}
// clang-format on

}  // namespace custos::CUSTOS_ISA
