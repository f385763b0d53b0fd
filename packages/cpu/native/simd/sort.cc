// The steps of a quicksort, in whole vectors.
#include "lookups.h"
#include "shuffle.h"

namespace custos::CUSTOS_ISA {

#if defined(__AVX2__)
namespace {

template <class Key>
constexpr Key kGreatest = static_cast<Key>(static_cast<std::make_unsigned_t<Key>>(-1) >> 1);

// Takes a vector or a key. It is its own inverse.
template <class Key, class V>
CUSTOS_INLINE V Mirrored(V bits, const KeyCoding& coding) {
  return bits ^ ((bits >> (8 * sizeof(Key) - 1)) & static_cast<Key>(coding.mirror));
}

template <class Key>
bool Encode(char* to, const char* from, size_t n, const KeyCoding& given) {
  const KeyCoding coding = given;
  const auto flip = static_cast<Key>(coding.flip);
  const auto infinity = static_cast<Key>(coding.infinity);
  const auto size_bits = static_cast<Key>(coding.mirror);
  Key ties = 0;
  for (size_t i = 0; i < n; i++) {
    const auto bits = Load<Key>(from + i * sizeof(Key));
    const Key nan = -static_cast<Key>((bits & size_bits) > infinity);
    ties |= nan | static_cast<Key>(bits == ~kGreatest<Key>);
    Store(to + i * sizeof(Key), ((Mirrored<Key>(bits, coding) & ~nan) | (kGreatest<Key> & nan)) ^ flip);
  }
  return ties != 0 && coding.mirror != 0;
}

#if defined(__AVX512F__)
template <class V>
CUSTOS_INLINE size_t Deal(V keys, V pivot, char* lower, char* upper_end) {
  const auto bits = As<__m512i>(keys);
  // Compressing straight to memory is very slow on AMD's processors.
  if constexpr (kLanesOf<V> == 16) {
    const __mmask16 below = _mm512_cmplt_epi32_mask(bits, As<__m512i>(pivot));
    const __m512i others = _mm512_maskz_compress_epi32(static_cast<__mmask16>(~below), bits);
    const int count = __builtin_popcount(below);
    Store(lower, _mm512_maskz_compress_epi32(below, bits));
    _mm512_mask_storeu_epi32(upper_end - (16 - count) * 4, static_cast<__mmask16>(0xffff >> count), others);
    return count;
  } else {
    const __mmask8 below = _mm512_cmplt_epi64_mask(bits, As<__m512i>(pivot));
    const __m512i others = _mm512_maskz_compress_epi64(static_cast<__mmask8>(~below), bits);
    const int count = __builtin_popcount(below);
    Store(lower, _mm512_maskz_compress_epi64(below, bits));
    _mm512_mask_storeu_epi64(upper_end - (8 - count) * 8, static_cast<__mmask8>(0xff >> count), others);
    return count;
  }
}
#else
// For each mask of words, the order that has them first.
struct Orders {
  constexpr Orders() {
    for (int mask = 0; mask < 256; mask++) {
      int place = 0;
      for (int wanted = 1; wanted >= 0; wanted--) {
        for (int word = 0; word < 8; word++) {
          if ((mask >> word & 1) == wanted) words[mask][place++] = word;
        }
      }
    }
  }
  alignas(32) int32_t words[256][8] = {};
};
constexpr Orders kOrders;

// Stores the keys below the pivot from `lower` on, and the others up to `upper_end`. Gives the count of the first.
template <class V>
CUSTOS_INLINE size_t Deal(V keys, V pivot, char* lower, char* upper_end) {
  const int below = _mm256_movemask_ps(As<__m256>(keys < pivot));
  const __m256i ordered = _mm256_permutevar8x32_epi32(As<__m256i>(keys), Load<__m256i>(kOrders.words[below]));
  Store(lower, ordered);
  Store(upper_end - sizeof(V), ordered);
  return static_cast<size_t>(__builtin_popcount(below)) / (8 / kLanesOf<V>);
}
#endif

template <class Key>
size_t Partition(char* to, const char* from, size_t n, int64_t wide_pivot) {
  using V = Vector<Key>;
  const auto pivot = static_cast<Key>(wide_pivot);
  const char* const end = from + n * sizeof(Key);
  char* lower = to;
  char* upper = to + n * sizeof(Key);
  // With these out of the way, the gap is whole vectors, so that no store reaches what is already dealt.
  for (size_t odd = n % kLanes<Key>; odd > 0; odd--, from += sizeof(Key)) {
    const auto key = Load<Key>(from);
    const size_t step = (key < pivot) * sizeof(Key);
    Store(lower, key);
    Store(upper - sizeof(Key), key);
    lower += step;
    upper -= sizeof(Key) - step;
  }
#pragma GCC unroll 2
  for (const V pivots = Splat<V>(pivot); from < end; from += sizeof(V)) {
    const size_t step = Deal(Load<V>(from), pivots, lower, upper) * sizeof(Key);
    lower += step;
    upper -= sizeof(V) - step;
  }
  return (lower - to) / sizeof(Key);
}

// A bitonic network. Key number `lane × Rows + row` is in that lane of that row, so that most steps move no lanes.
template <class Key, size_t Rows, class Lanes = std::make_index_sequence<kLanes<Key>>>
class Network;

template <class Key, size_t Rows, size_t... Lane>
class Network<Key, Rows, std::index_sequence<Lane...>> {
  using V = Vector<Key>;
  static constexpr size_t kCount = kLanes<Key>;

 public:
  // In place, and back from keys to values.
  static void Sort(Key* keys, const KeyCoding& coding) {
    V rows[Rows];
#pragma GCC unroll 16
    for (size_t row = 0; row < Rows; row++) rows[row] = Load<V>(keys + row * kCount);
    Merge<Rows * kCount>(rows);
    Interleave<Rows>(rows);
    const KeyCoding own = coding;
#pragma GCC unroll 16
    for (size_t row = 0; row < Rows; row++) {
      Store(keys + row * kCount, Mirrored<Key>(rows[row] ^ static_cast<Key>(own.flip), own));
    }
  }

 private:
  static CUSTOS_INLINE void Order(V& low, V& high) {
    const V least = low < high ? low : high;
    high = low < high ? high : low;
    low = least;
  }

  // `set` in the lanes whose number has this bit, and `clear` in the others.
  template <size_t Bit>
  static CUSTOS_INLINE V Blend(V clear, V set) {
    return Shuffle<(Lane & Bit ? kCount + Lane : Lane)...>(clear, set);
  }

  // Orders each key and the one whose number differs in these bits: a single one, or all up to some bit.
  template <size_t Bits>
  static CUSTOS_INLINE void Exchange(V* rows) {
    constexpr size_t kRowBits = Bits % Rows, kLaneBits = Bits / Rows, kTop = kLaneBits & ~(kLaneBits >> 1);
#pragma GCC unroll 16
    for (size_t row = 0; row < Rows; row++) {
      const size_t other = row ^ kRowBits;
      if (other < row) continue;
      if constexpr (kLaneBits == 0) {
        Order(rows[row], rows[other]);
      } else {
        V low = rows[row], high = Shuffle<(Lane ^ kLaneBits)...>(rows[other], rows[other]);
        Order(low, high);
        const V others = Blend<kTop>(high, low);
        rows[other] = Shuffle<(Lane ^ kLaneBits)...>(others, others);
        rows[row] = Blend<kTop>(low, high);
      }
    }
  }

  template <size_t Distance>
  static CUSTOS_INLINE void Clean(V* rows) {
    if constexpr (Distance > 0) {
      Exchange<Distance>(rows);
      Clean<Distance / 2>(rows);
    }
  }

  // Sorts each run of this many keys.
  template <size_t Size>
  static CUSTOS_INLINE void Merge(V* rows) {
    if constexpr (Size > 1) {
      Merge<Size / 2>(rows);
      Exchange<Size - 1>(rows);
      Clean<Size / 4>(rows);
    }
  }

  // Transposes, by one perfect shuffle for each bit of a row's number.
  template <size_t Left>
  static CUSTOS_INLINE void Interleave(V* rows) {
    if constexpr (Left > 1) {
      V mixed[Rows];
#pragma GCC unroll 16
      for (size_t row = 0; row < Rows / 2; row++) {
        mixed[2 * row] = Shuffle<(Lane / 2 + Lane % 2 * kCount)...>(rows[row], rows[row + Rows / 2]);
        mixed[2 * row + 1] = Shuffle<((Lane + kCount) / 2 + Lane % 2 * kCount)...>(rows[row], rows[row + Rows / 2]);
      }
#pragma GCC unroll 16
      for (size_t row = 0; row < Rows; row++) rows[row] = mixed[row];
      Interleave<Left / 2>(rows);
    }
  }
};

constexpr size_t kMostRows = 16;

template <class Key, size_t Rows = kMostRows>
void Finish(char* to, const char* from, size_t n, const KeyCoding& coding) {
  constexpr size_t kRoom = Rows * kLanes<Key>;
  if constexpr (Rows > 1) {
    if (2 * n <= kRoom) return Finish<Key, Rows / 2>(to, from, n, coding);
  }
  alignas(kVectorBytes) Key keys[kRoom];
  for (size_t i = Rows / 2 * kLanes<Key>; i < kRoom; i += kLanes<Key>)
    Store(keys + i, Splat<Vector<Key>>(kGreatest<Key>));
  // Of unknown size, the copies are left to the C library, which beats the compiler's own.
  size_t bytes = n * sizeof(Key);
  __asm__("" : "+r"(bytes));
  __builtin_memcpy(keys, from, bytes);
  Network<Key, Rows>::Sort(keys, coding);
  __builtin_memcpy(to, keys, bytes);
}

template <class Key>
constexpr QuicksortPrimitives kQuicksort = {Encode<Key>, Partition<Key>, Finish<Key>, kMostRows* kLanes<Key>};

}  // namespace

const QuicksortPrimitives* FindQuicksort(size_t bytes) {
  return bytes == 4 ? &kQuicksort<int32_t> : bytes == 8 ? &kQuicksort<int64_t> : nullptr;
}
#else
const QuicksortPrimitives* FindQuicksort(size_t) { return nullptr; }
#endif

}  // namespace custos::CUSTOS_ISA
