// The functions of math.h's kind that are vectorised for f32 only. For f64 they come from the C library.
#pragma once

#include "math.h"

namespace custos::CUSTOS_ISA {

constexpr double kPi = 3.141592653589793;

// |x| = quadrant × π/2 + r, with |r| ≤ π/4.
struct Angle {
  Bits<Floats> quadrant;
  Floats sin;
  Floats cos;
};

// Up to here, the quadrant times the first part of π/2 is exact.
constexpr float kLargestAngle = 0x1p20f;

CUSTOS_INLINE Angle SplitAngle(Floats x) {
  using Wide = Vector<double, kLanes<float>>;
  static constexpr float kSin[] = {-1.66666667e-1f, 8.33333185e-3f, -1.98400747e-4f, 2.72483648e-6f};
  static constexpr float kCos[] = {1.0f, -0.5f, 4.16666646e-2f, -1.38882971e-3f, 2.45466538e-5f};
  const Wide size = __builtin_convertvector(Abs(x), Wide);
  const Wide n = (size * (2 / kPi) + 0x1.8p52) - 0x1.8p52;
  const Floats r = __builtin_convertvector((size - n * 0x1.921fb544p0) - n * 0x1.0b4611a626331p-34, Floats);
  const Floats square = r * r;
  return {As<Bits<Floats>>(__builtin_convertvector(n, Floats) + Rounder<Floats>()),
          MulAdd(r * square, Polynomial(square, kSin), r), Polynomial(square, kCos)};
}

CUSTOS_INLINE Floats SineInQuadrant(const Angle& angle, Bits<Floats> quadrant) {
  return FlipSign((quadrant & 1) == 0 ? angle.sin : angle.cos, (quadrant & 2) << 30);
}

template <class Function>
CUSTOS_INLINE Floats MendLargeAngles(Floats x, Floats result, Function exact) {
  if (!CUSTOS_UNLIKELY(Any(Abs(x) > kLargestAngle))) return result;
  return Abs(x) > kLargestAngle ? EachLane(exact, x) : result;
}

CUSTOS_INLINE Floats Sin(Floats x) {
  const Angle angle = SplitAngle(x);
  const Floats result = FlipSign(SineInQuadrant(angle, angle.quadrant), SignBit(x));
  return MendLargeAngles(x, result, [](float lane) { return __builtin_sinf(lane); });
}

CUSTOS_INLINE Floats Cos(Floats x) {
  const Angle angle = SplitAngle(x);
  return MendLargeAngles(x, SineInQuadrant(angle, angle.quadrant + 1), [](float lane) { return __builtin_cosf(lane); });
}

CUSTOS_INLINE Floats Tan(Floats x) {
  const Angle angle = SplitAngle(x);
  const auto even = (angle.quadrant & 1) == 0;
  const Floats result = FlipSign((even ? angle.sin : -angle.cos) / (even ? angle.cos : angle.sin), SignBit(x));
  return MendLargeAngles(x, result, [](float lane) { return __builtin_tanf(lane); });
}

// asin(x) for 0 ≤ x ≤ ½, and above that asin(√((1 - x) / 2)), which is half of acos(x).
CUSTOS_INLINE Floats FoldedAsin(Floats x) {
  static constexpr float kAsin[] = {1.66666663e-1f, 7.50009454e-2f, 4.45994015e-2f,
                                    3.11006627e-2f, 1.71492384e-2f, 3.36908472e-2f};
  const Floats square = x > 0.5f ? (1 - x) * 0.5f : x * x;
  const Floats root = x > 0.5f ? Sqrt(square) : x;
  return MulAdd(root * square, Polynomial(square, kAsin), root);
}

CUSTOS_INLINE Floats Asin(Floats x) {
  const Floats folded = FoldedAsin(Abs(x));
  return FlipSign(Abs(x) > 0.5f ? Constant<Floats>(kPi / 2) - (folded + folded) : folded, SignBit(x));
}

CUSTOS_INLINE Floats Acos(Floats x) {
  const Floats folded = FlipSign(FoldedAsin(Abs(x)), SignBit(x));
  const Floats outer = (x < 0 ? Constant<Floats>(kPi) : Floats{}) + (folded + folded);
  return Abs(x) > 0.5f ? outer : Constant<Floats>(kPi / 2) - folded;
}

// atan(y / x) for x, y ≥ 0.
CUSTOS_INLINE Floats FirstQuadrantAtan(Floats y, Floats x) {
  static constexpr float kAtan[] = {-3.33333317e-1f, 1.99997393e-1f, -1.42785687e-1f, 1.10337641e-1f, -8.65688043e-2f,
                                    6.25016944e-2f,  -3.5871539e-2f, 1.35077714e-2f,  -2.38699732e-3f};
  const auto steep = y > x;
  const Floats ratio = (steep ? x : y) / (steep ? y : x);
  const Floats square = ratio * ratio;
  const Floats angle = MulAdd(ratio * square, Polynomial(square, kAtan), ratio);
  return steep ? Constant<Floats>(kPi / 2) - angle : angle;
}

CUSTOS_INLINE Floats Atan(Floats x) { return FlipSign(FirstQuadrantAtan(Abs(x), Constant<Floats>(1)), SignBit(x)); }

CUSTOS_INLINE Floats Atan2(Floats y, Floats x) {
  // Two zeros or two infinities have no ratio.
  const Floats diagonal = y == 0 ? Floats{} : Constant<Floats>(kPi / 4);
  const Floats angle = Abs(y) == Abs(x) ? diagonal : FirstQuadrantAtan(Abs(y), Abs(x));
  return FlipSign(SignBit(x) != 0 ? Constant<Floats>(kPi) - angle : angle, SignBit(y));
}

CUSTOS_INLINE Floats Erf(Floats x) {
  // erf(x) / x - 1 in x² up to 1, then log(erfc(x)) in x - 1 up to 4, where erf rounds to 1.
  static constexpr float kNear[] = {1.28379166e-1f, -3.76126267e-1f, 1.12835947e-1f, -2.6854212e-2f,
                                    5.18908742e-3f, -8.01686429e-4f, 7.87587506e-5f};
  static constexpr float kFar[] = {-1.84960551f,    -2.6389677f,    -8.43104742e-1f, -4.15757404e-2f, 1.0077808e-2f,
                                   -2.05430096e-3f, 3.20239566e-4f, -3.29608314e-5f, 1.63715141e-6f};
  const Floats size = AtMost(Abs(x), 4.0f);
  const Floats near = MulAdd(size, Polynomial(size * size, kNear), size);
  const Floats far = -ModerateExpm1(Polynomial(size - 1, kFar));
  return FlipSign(size < 1 ? near : far, SignBit(x));
}

// Worked in f64, where the error of y × log|x| is too small to show.
CUSTOS_INLINE Floats Pow(Floats x, Floats y) {
  if (!Any(y != 2)) return x * x;
  using Wide = Vector<double, kLanes<float>>;
  union Halves {
    Wide whole;
    Doubles half[2];
  };
  Halves base = {__builtin_convertvector(Abs(x), Wide)};
  const Halves exponent = {__builtin_convertvector(y, Wide)};
  for (size_t i = 0; i < 2; i++) base.half[i] = Exp(exponent.half[i] * Log(base.half[i]));
  Floats result = __builtin_convertvector(base.whole, Floats);
  const Floats one = Constant<Floats>(1);
  result = Abs(x) == 1 ? (y == y ? one : y) : result;
  const Floats odd_result = Round(y * 0.5f) != y * 0.5f ? FlipSign(result, SignBit(x)) : result;
  const Floats fractional_result = ((x < 0) & (x > -Infinity<Floats>())) ? NotANumber<Floats>() : result;
  result = Round(y) == y ? odd_result : fractional_result;
  result = y == 2 ? x * x : result;
  return ((x == 1) | (y == 0)) ? one : result;
}

}  // namespace custos::CUSTOS_ISA
