#include "lanes.h"
#include "lookups.h"

namespace custos::CUSTOS_ISA {
namespace {

template <class V>
struct Pair {
  V re, im;

  CUSTOS_INLINE Pair operator+(const Pair& other) const { return {re + other.re, im + other.im}; }
  CUSTOS_INLINE Pair operator-(const Pair& other) const { return {re - other.re, im - other.im}; }
  CUSTOS_INLINE Pair operator*(const Pair& other) const {
    return {MulAdd(re, other.re, -(im * other.im)), MulAdd(re, other.im, im * other.re)};
  }
  // Times −i.
  CUSTOS_INLINE Pair Turned() const { return {im, -re}; }
  CUSTOS_INLINE Pair Plus(const Pair& other, V factor) const {
    return {MulAdd(other.re, factor, re), MulAdd(other.im, factor, im)};
  }
};

template <class V>
CUSTOS_INLINE Pair<V> Broadcast(const LaneOf<V>* parts) {
  return {Splat<V>(parts[0]), Splat<V>(parts[1])};
}

template <class V>
CUSTOS_INLINE void Four(Pair<V>& a, Pair<V>& b, Pair<V>& c, Pair<V>& d) {
  const Pair<V> even_sum = a + c, even_gap = a - c, odd_sum = b + d, odd_gap = (b - d).Turned();
  a = even_sum + odd_sum;
  b = even_gap + odd_gap;
  c = even_sum - odd_sum;
  d = even_gap - odd_gap;
}

// Gives each result to `put`. A Radix of 0 stands for any odd `radix`, whose opposite terms share cosines and sines.
template <size_t Radix, class V, class Put>
CUSTOS_INLINE void Butterfly(const Pair<V>* x, size_t step, size_t radix, const LaneOf<V>* roots, Put put) {
  using P = Pair<V>;
  if constexpr (Radix == 2) {
    const P a = x[0], b = x[step];
    put(0, a + b), put(1, a - b);
  } else if constexpr (Radix == 4) {
    P a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];
    Four(a, b, c, d);
    put(0, a), put(1, b), put(2, c), put(3, d);
  } else if constexpr (Radix == 8) {
    P a = x[0], b = x[2 * step], c = x[4 * step], d = x[6 * step];
    Four(a, b, c, d);
    P e = x[step], f = x[3 * step], g = x[5 * step], h = x[7 * step];
    Four(e, f, g, h);
    const V root = Splat<V>(roots[2]);
    const P first = f + f.Turned(), third = h.Turned() - h;
    put(0, a + e), put(4, a - e), put(2, c + g.Turned()), put(6, c - g.Turned());
    put(1, b.Plus(first, root)), put(5, b.Plus(first, -root)), put(3, d.Plus(third, root)),
        put(7, d.Plus(third, -root));
  } else {
    if (Radix) radix = Radix;
    P sums[(Radix ? Radix : kMostRadix) / 2], gaps[(Radix ? Radix : kMostRadix) / 2];
    const P first = x[0];
    P total = first;
#pragma GCC unroll 3
    for (size_t j = 0; j < radix / 2; j++) {
      const P a = x[(j + 1) * step], b = x[(radix - 1 - j) * step];
      total = total + (sums[j] = a + b);
      gaps[j] = a - b;
    }
    put(0, total);
#pragma GCC unroll 3
    for (size_t k = 1; k <= radix / 2; k++) {
      P even = first, odd{V{}, V{}};
      size_t at = 0;
#pragma GCC unroll 3
      for (size_t j = 0; j < radix / 2; j++) {
        at += at + k < radix ? k : k - radix;
        even = even.Plus(sums[j], Splat<V>(roots[2 * at]));
        odd = odd.Plus(gaps[j], Splat<V>(roots[2 * at + 1]));
      }
      put(k, even - odd.Turned()), put(radix - k, even + odd.Turned());
    }
  }
}

template <size_t Radix, class V>
void StageOf(Pair<V>* __restrict to, const Pair<V>* from, size_t radix, size_t rest, size_t stride,
             const LaneOf<V>* roots) {
  const size_t step = rest * stride;
  for (size_t q = 0; q < stride; q++) {
    Butterfly<Radix>(from + q, step, radix, roots, [&](size_t k, Pair<V> y) { to[k * stride + q] = y; });
  }
  for (size_t j = 1; j < rest; j++) {
    const LaneOf<V>* const twiddles = roots + 2 * (radix + j * (radix - 1) - 1);
    for (size_t q = 0; q < stride; q++) {
      Pair<V>* const out = to + j * radix * stride + q;
      Butterfly<Radix>(from + j * stride + q, step, radix, roots,
                       [&](size_t k, Pair<V> y) { out[k * stride] = k ? y * Broadcast<V>(twiddles + 2 * k) : y; });
    }
  }
}

template <class T>
void Stage(char* to, const char* from, size_t radix, size_t rest, size_t stride, const char* roots) {
  using V = Vector<T>;
  constexpr decltype(&StageOf<0, V>) kStages[] = {nullptr,       nullptr, StageOf<2, V>, StageOf<3, V>, StageOf<4, V>,
                                                  StageOf<5, V>, nullptr, StageOf<7, V>, StageOf<8, V>, StageOf<0, V>};
  kStages[radix < 9 ? radix : 9](reinterpret_cast<Pair<V>*>(to), reinterpret_cast<const Pair<V>*>(from), radix, rest,
                                 stride, reinterpret_cast<const T*>(roots));
}

template <class V, size_t... Lane>
CUSTOS_INLINE Pair<V> Split(V low, V high, std::index_sequence<Lane...>) {
  return {Shuffle<(2 * Lane)...>(low, high), Shuffle<(2 * Lane + 1)...>(low, high)};
}

// As much as `elements` of a block hold.
template <class V>
CUSTOS_INLINE void PrefetchAhead(const FftSequences& sequences, size_t first, size_t elements) {
  if (!sequences.ahead) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(sequences.ahead) + first * sizeof(Pair<V>);
  for (size_t byte = 0; byte < elements * sizeof(Pair<V>); byte += kCacheLine) Prefetch(start + byte);
}

template <class T>
void LoadBlock(char* memory, const FftSequences& given, bool conjugate) {
  using V = Vector<T>;
  constexpr size_t kCount = kLanes<T>, kSquare = kCount / 2;
  const FftSequences from = given;
  Pair<V>* const block = reinterpret_cast<Pair<V>*>(memory);
  const V sign = Splat<V>(conjugate ? -1 : 1);
  if (from.side_by_side && from.count == kCount) {
    for (size_t i = 0; i < from.length; i++) {
      const char* const at = from.at + i * from.pitch;
      const Pair<V> z = Split(Load<V>(at), Load<V>(at + sizeof(V)), std::make_index_sequence<kCount>());
      block[i] = {z.re, z.im * sign};
      PrefetchAhead<V>(from, i, 1);
    }
  } else if (!from.side_by_side && from.length >= kSquare) {
    // The last square may overlap the one before, and missing rows repeat the first.
    for (size_t i = 0; i < from.length; i += kSquare) {
      if (i + kSquare > from.length) i = from.length - kSquare;
      V rows[kCount];
#pragma GCC unroll 16
      for (size_t row = 0; row < kCount; row++)
        rows[row] = Load<V>(from.at + (row < from.count ? row : 0) * from.pitch + 2 * i * sizeof(T));
      TransposeSquare<kSquare>(rows);
#pragma GCC unroll 8
      for (size_t k = 0; k < kSquare; k++) block[i + k] = {rows[2 * k], rows[2 * k + 1] * sign};
      PrefetchAhead<V>(from, i, kSquare);
    }
  } else {
    const size_t along = from.side_by_side ? from.pitch : 2 * sizeof(T);
    const size_t across = from.side_by_side ? 2 * sizeof(T) : from.pitch;
    for (size_t i = 0; i < from.length; i++) {
      T* const parts = reinterpret_cast<T*>(&(block[i] = Pair<V>{V{}, V{}}));
      for (size_t lane = 0; lane < from.count; lane++) {
        const T* const z = reinterpret_cast<const T*>(from.at + i * along + lane * across);
        parts[lane] = z[0], parts[kCount + lane] = z[1] * sign[0];
      }
    }
  }
}

template <class V, class Get>
CUSTOS_INLINE void StoreEach(const FftSequences to, Get get) {
  using T = LaneOf<V>;
  constexpr size_t kCount = kLanes<T>, kSquare = kCount / 2;
  if (to.side_by_side && to.count == kCount) {
    for (size_t i = 0; i < to.length; i++) {
      const Pair<V> z = get(i);
      StoreWoven(to.at + i * to.pitch, z.re, z.im, std::make_index_sequence<kCount>());
      PrefetchAhead<V>(to, i, 1);
    }
  } else if (!to.side_by_side && to.length >= kSquare) {
    for (size_t i = 0; i < to.length; i += kSquare) {
      if (i + kSquare > to.length) i = to.length - kSquare;
      V rows[kCount];
#pragma GCC unroll 8
      for (size_t k = 0; k < kSquare; k++) {
        const Pair<V> z = get(i + k);
        rows[2 * k] = z.re, rows[2 * k + 1] = z.im;
      }
      TransposeSquare<kSquare>(rows);
#pragma GCC unroll 16
      for (size_t row = 0; row < kCount; row++) {
        if (row < to.count) Store(to.at + row * to.pitch + 2 * i * sizeof(T), rows[row]);
      }
      PrefetchAhead<V>(to, i, kSquare);
    }
  } else {
    const size_t along = to.side_by_side ? to.pitch : 2 * sizeof(T);
    const size_t across = to.side_by_side ? 2 * sizeof(T) : to.pitch;
    for (size_t i = 0; i < to.length; i++) {
      const Pair<V> z = get(i);
      for (size_t lane = 0; lane < to.count; lane++) {
        T* const parts = reinterpret_cast<T*>(to.at + i * along + lane * across);
        parts[0] = z.re[lane], parts[1] = z.im[lane];
      }
    }
  }
}

template <class T>
void StoreBlock(const FftSequences& to, const char* memory, const char* factors, double real, double imaginary) {
  using V = Vector<T>;
  const auto block = reinterpret_cast<const Pair<V>*>(memory);
  if (factors) return StoreEach<V>(to, [=](size_t i) { return block[i] * Load<Pair<V>>(factors + i * sizeof *block); });
  const V re = Splat<V>(static_cast<T>(real)), im = Splat<V>(static_cast<T>(imaginary));
  StoreEach<V>(to, [=](size_t i) { return Pair<V>{block[i].re * re, block[i].im * im}; });
}

// These take complex numbers as they lie in memory.
template <class V, size_t... Lane>
CUSTOS_INLINE V Times(V a, V b, std::index_sequence<Lane...>) {
  const V signs{LaneOf<V>(Lane % 2 ? 1 : -1)...};
  return a * Shuffle<(Lane & ~size_t{1})...>(b, b) +
         Shuffle<(Lane ^ 1)...>(a, a) * (Shuffle<(Lane | 1)...>(b, b) * signs);
}

template <class V, size_t... Lane>
CUSTOS_INLINE V MirrorImage(V z, std::index_sequence<Lane...>) {
  return Shuffle<((sizeof...(Lane) - 1 - Lane) ^ 1)...>(z, z) * V{LaneOf<V>(Lane % 2 ? -1 : 1)...};
}

// Calls step(vector, its lanes, the first float) over whole vectors, and then over single elements.
template <class T, class Step>
CUSTOS_INLINE void OverElements(size_t first, size_t end, Step step) {
  size_t at = 2 * first;
  for (; at + kLanes<T> <= 2 * end; at += kLanes<T>) step(Vector<T>{}, std::make_index_sequence<kLanes<T>>(), at);
  for (; at < 2 * end; at += 2) step(Vector<T, 2>{}, std::make_index_sequence<2>(), at);
}

template <class T>
void Multiply(char* to, const char* a, const char* b, size_t count) {
  OverElements<T>(0, count, [=](auto vector, auto lanes, size_t at) {
    using V = decltype(vector);
    Store(to + at * sizeof(T), Times(Load<V>(a + at * sizeof(T)), Load<V>(b + at * sizeof(T)), lanes));
  });
}

template <class T>
void Mix(char* target, const char* source, const char* weights, size_t half, bool back) {
  T* const to = reinterpret_cast<T*>(target);
  const T* const from = reinterpret_cast<const T*>(source);
  OverElements<T>(1, half, [=](auto vector, auto lanes, size_t at) {
    using V = decltype(vector);
    const V image = MirrorImage(Load<V>(from + 2 * half + 2 - at - kLanesOf<V>), lanes);
    Store(to + at, image + Times(Load<V>(from + at) - image, Load<V>(weights + at * sizeof(T)), lanes));
  });
  if (back) {
    to[0] = (from[0] + from[2 * half]) / 2, to[1] = (from[0] - from[2 * half]) / 2;
  } else {
    to[0] = from[0] + from[1], to[2 * half] = from[0] - from[1];
    to[1] = to[2 * half + 1] = 0;
  }
}

template <class T>
constexpr FftPrimitive kFft = {kLanes<T>, LoadBlock<T>, StoreBlock<T>, Stage<T>, Multiply<T>, Mix<T>};

}  // namespace

const FftPrimitive* FindFft(DType type) {
  return type == DType::kF32 ? &kFft<float> : type == DType::kF64 ? &kFft<double> : nullptr;
}

}  // namespace custos::CUSTOS_ISA
