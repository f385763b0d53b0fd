// C's pow. The common exponents, small multiples of ½, take only products, a square root and a division.
#pragma once

#include "math.h"

namespace custos::CUSTOS_ISA {

constexpr float kMostHalves = 32;

template <class V>
CUSTOS_INLINE SignedBits<V> IsFewHalves(V y) {
  const V halves = Abs(y + y);
  return As<SignedBits<V>>((halves <= kMostHalves) & ((halves + Rounder<V>()) - Rounder<V>() == halves));
}

// A value, and what rounding has taken from it. That takes a fused MulAdd to find.
template <class V>
struct Compensated {
  V value;
  V lost;
};

// Whether what rounding takes from x is itself a normal number.
template <class V>
CUSTOS_INLINE SignedBits<V> IsModerate(V x) {
  constexpr auto kLeast = FormatOf<V>::kLeastNormal * FormatOf<V>::kWhole * 16;
  return As<SignedBits<V>>((Abs(x) > kLeast) & (Abs(x) < 1 / kLeast));
}

template <class V>
CUSTOS_INLINE Compensated<V> Times(Compensated<V> a, Compensated<V> b) {
  const V value = a.value * b.value;
  return {value, MulAdd(a.lost, b.value, MulAdd(a.value, b.lost, MulAdd(a.value, b.value, -value)))};
}

// Within 2%, and with no division: the first guess comes from negating the bits about those of 1.
template <class V>
CUSTOS_INLINE V RoughInverse(V x) {
  const V guess = As<V>(As<Bits<V>>(Constant<V>(1)) + As<Bits<V>>(Constant<V>(0.95)) - As<Bits<V>>(x));
  return guess * MulAdd(-x, guess, Constant<V>(2));
}

template <class V>
CUSTOS_INLINE Compensated<V> PowerByHalves(V x, V y) {
  const V one = Constant<V>(1);
  auto left = As<Bits<V>>(Abs(y + y) + Rounder<V>()) & 63;
  Compensated<V> power = {one, V{}};
  if (const auto half = (left & 1) == 1; Any(half)) {
    // -0 has the powers of 0.
    x = half ? x + 0 : x;
    const V root = Sqrt(x);
    power = {half ? root : one, half ? MulAdd(-root, root, x) * RoughInverse(root + root) : V{}};
  }
  for (Compensated<V> square = {x, V{}}; Any((left >>= 1) != 0); square = Times(square, square)) {
    const auto odd = (left & 1) == 1;
    const Compensated<V> product = Times(power, square);
    power = {odd ? product.value : power.value, odd ? product.lost : power.lost};
  }
  if (!Any(y < 0)) return power;
  const V inverse = 1 / power.value;
  const V lost = inverse * MulAdd(-inverse, power.lost, MulAdd(-inverse, power.value, one));
  return {y < 0 ? inverse : power.value, y < 0 ? lost : power.lost};
}

CUSTOS_INLINE Doubles AnyPower(Doubles x, Doubles y) {
  return EachLane([](double base, double exponent) { return __builtin_pow(base, exponent); }, x, y);
}

// Worked in f64, where the error of y × log|x| is too small to show.
CUSTOS_INLINE Floats AnyPower(Floats x, Floats y) {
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
  return ((x == 1) | (y == 0)) ? one : result;
}

template <class V>
CUSTOS_INLINE V SquareRootAsPower(V x) {
  return x == -Infinity<V>() ? -x : Sqrt(x + 0);
}

template <class V>
CUSTOS_INLINE V Pow(V x, V y) {
  if (!Any(y != 2)) return x * x;
  if (!Any(y != 0.5f)) return SquareRootAsPower(x);
  V result{};
  SignedBits<V> done{};
  if (kFusesMulAdd && Any(IsFewHalves(y))) {
    const Compensated<V> power = PowerByHalves(x, y);
    result = x == 0 ? power.value : power.value + power.lost;
    done = IsFewHalves(y) & ((IsModerate(x) & IsModerate(power.value)) | As<SignedBits<V>>(x == 0));
  }
  if (Any(~done)) result = done != 0 ? result : AnyPower(x, y);
  if (!Any((y == 2) | (y == 0.5f))) return result;
  return y == 2 ? x * x : y == 0.5f ? SquareRootAsPower(x) : result;
}

}  // namespace custos::CUSTOS_ISA
