// The circular functions and their inverses, made as those of math.h are.
#pragma once

#include "math.h"

namespace custos::CUSTOS_ISA {

constexpr double kPi = 3.141592653589793;

// Each in x². kCos is cos(x), and the others are (f(x) / x - 1) / x². They hold up to π/4, kAsin to ½ and kAtan to 1.
template <class T>
struct Circular;

// clang-format off
template <>
struct Circular<float> {
  static constexpr float kSin[] = {-1.66666667e-1f, 8.33333185e-3f, -1.98400747e-4f, 2.72483648e-6f};
  static constexpr float kCos[] = {1.0f, -0.5f, 4.16666646e-2f, -1.38882971e-3f, 2.45466538e-5f};
  static constexpr float kAsin[] = {
      1.66666663e-1f, 7.50009454e-2f, 4.45994015e-2f, 3.11006627e-2f, 1.71492384e-2f, 3.36908472e-2f};
  static constexpr float kAtan[] = {
      -3.33333317e-1f, 1.99997393e-1f, -1.42785687e-1f, 1.10337641e-1f, -8.65688043e-2f, 6.25016944e-2f,
      -3.5871539e-2f, 1.35077714e-2f, -2.38699732e-3f};
};

template <>
struct Circular<double> {
  static constexpr double kSin[] = {
      -0.1666666666666663, 0.008333333333321976, -0.000198412698295251, 2.7557313608987735e-06,
      -2.5050746800819136e-08, 1.589621211787684e-10};
  static constexpr double kCos[] = {
      1.0, -0.5, 0.041666666666666595, -0.001388888888887362, 2.4801587289206438e-05, -2.755731428112947e-07,
      2.0875714487891425e-09, -1.1359230094506044e-11};
  static constexpr double kAsin[] = {
      0.16666666666665406, 0.07500000000335101, 0.04464285683105815, 0.030381958996922143, 0.02237176181131066,
      0.017359644248878155, 0.013885856581285664, 0.01216504090331638, 0.006546235631284175, 0.019478022105486492,
      -0.016145358450190626, 0.031858337127637325};
  static constexpr double kAtan[] = {
      -0.3333333333333305, 0.19999999999948692, -0.14285714282430603, 0.11111111003070182, -0.09090906936788935,
      0.07692279100136587, -0.06666398235299568, 0.05880494214893492, -0.05253372739169436, 0.047218377792172306,
      -0.04217932592624386, 0.03661692723733751, -0.02986480256985879, 0.021937452355818676, -0.013856385408026027,
      0.00716551435101755, -0.0028690956947958067, 0.0008257740558800537, -0.0001509668996851592,
      1.3106193558254215e-05};
};
// clang-format on

// |x| = quadrant × π/2 + r, with |r| ≤ π/4.
template <class V>
struct Angle {
  Bits<V> quadrant;
  V sin;
  V cos;
};

// Up to here, the quadrant times each part of π/2 but the last is exact.
constexpr float kLargestAngle = 0x1p20f;

template <class V>
CUSTOS_INLINE Angle<V> SplitAngle(V x) {
  using Wide = Vector<double, kLanesOf<V>>;
  using C = Circular<LaneOf<V>>;
  const Wide size = __builtin_convertvector(Abs(x), Wide);
  const Wide n = (size * (2 / kPi) + 0x1.8p52) - 0x1.8p52;
  const Wide first = size - n * 0x1.921fb544p0;
  V r;
  if constexpr (sizeof(LaneOf<V>) == 4) {
    r = __builtin_convertvector(first - n * 0x1.0b4611a626331p-34, V);
  } else {
    const V step = n * 0x1.0b4611a6p-34;
    const V second = first - step;
    const V lost = (first - second) - step;
    r = (second + (lost - n * 0x1.3198a2ep-69)) - n * 0x1.b839a252049c1p-104;
  }
  const V square = r * r;
  return {As<Bits<V>>(__builtin_convertvector(n, V) + Rounder<V>()), MulAdd(r * square, Polynomial(square, C::kSin), r),
          Polynomial(square, C::kCos)};
}

template <class V>
CUSTOS_INLINE V SineInQuadrant(const Angle<V>& angle, Bits<V> quadrant) {
  return FlipSign((quadrant & 1) == 0 ? angle.sin : angle.cos, (quadrant & 2) << (8 * sizeof(LaneOf<V>) - 2));
}

template <class V, class Function>
CUSTOS_INLINE V MendLargeAngles(V x, V result, Function exact) {
  if (!CUSTOS_UNLIKELY(Any(Abs(x) > kLargestAngle))) return result;
  return Abs(x) > kLargestAngle ? EachLane(exact, x) : result;
}

template <class V>
CUSTOS_INLINE V Sin(V x) {
  const Angle<V> angle = SplitAngle(x);
  const V result = FlipSign(SineInQuadrant(angle, angle.quadrant), SignBit(x));
  return MendLargeAngles(x, result, [](double lane) { return static_cast<LaneOf<V>>(__builtin_sin(lane)); });
}

template <class V>
CUSTOS_INLINE V Cos(V x) {
  const Angle<V> angle = SplitAngle(x);
  const V result = SineInQuadrant(angle, angle.quadrant + 1);
  return MendLargeAngles(x, result, [](double lane) { return static_cast<LaneOf<V>>(__builtin_cos(lane)); });
}

template <class V>
CUSTOS_INLINE V Tan(V x) {
  const Angle<V> angle = SplitAngle(x);
  const auto even = (angle.quadrant & 1) == 0;
  const V result = FlipSign((even ? angle.sin : -angle.cos) / (even ? angle.cos : angle.sin), SignBit(x));
  return MendLargeAngles(x, result, [](double lane) { return static_cast<LaneOf<V>>(__builtin_tan(lane)); });
}

// asin(x) for 0 ≤ x ≤ ½, and above that asin(√((1 - x) / 2)), which is half of acos(x).
template <class V>
CUSTOS_INLINE V FoldedAsin(V x) {
  const V square = x > 0.5f ? (1 - x) * 0.5f : x * x;
  const V root = x > 0.5f ? Sqrt(square) : x;
  return MulAdd(root * square, Polynomial(square, Circular<LaneOf<V>>::kAsin), root);
}

template <class V>
CUSTOS_INLINE V Asin(V x) {
  const V folded = FoldedAsin(Abs(x));
  return FlipSign(Abs(x) > 0.5f ? Constant<V>(kPi / 2) - (folded + folded) : folded, SignBit(x));
}

template <class V>
CUSTOS_INLINE V Acos(V x) {
  const V folded = FlipSign(FoldedAsin(Abs(x)), SignBit(x));
  const V outer = (x < 0 ? Constant<V>(kPi) : V{}) + (folded + folded);
  return Abs(x) > 0.5f ? outer : Constant<V>(kPi / 2) - folded;
}

// atan(y / x) for x, y ≥ 0.
template <class V>
CUSTOS_INLINE V FirstQuadrantAtan(V y, V x) {
  const auto steep = y > x;
  const V ratio = (steep ? x : y) / (steep ? y : x);
  const V square = ratio * ratio;
  const V angle = MulAdd(ratio * square, Polynomial(square, Circular<LaneOf<V>>::kAtan), ratio);
  return steep ? Constant<V>(kPi / 2) - angle : angle;
}

template <class V>
CUSTOS_INLINE V Atan(V x) {
  return FlipSign(FirstQuadrantAtan(Abs(x), Constant<V>(1)), SignBit(x));
}

template <class V>
CUSTOS_INLINE V Atan2(V y, V x) {
  // Two zeros or two infinities have no ratio.
  const V diagonal = y == 0 ? V{} : Constant<V>(kPi / 4);
  const V angle = Abs(y) == Abs(x) ? diagonal : FirstQuadrantAtan(Abs(y), Abs(x));
  return FlipSign(SignBit(x) != 0 ? Constant<V>(kPi) - angle : angle, SignBit(y));
}

}  // namespace custos::CUSTOS_ISA
