// Exchanges of lanes between two vectors.
#pragma once

#include <utility>

#include "vector.h"

namespace custos::CUSTOS_ISA {

// Lanes are numbered through `a` and then `b`.
template <size_t... Lane, class V>
CUSTOS_INLINE V Shuffle(V a, V b) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Lane...);
#else
  return __builtin_shuffle(a, b, Bits<V>{Lane...});
#endif
}

// Stores the lanes of `a` and of `b` in turn.
template <class V, size_t... Lane>
CUSTOS_INLINE void StoreWoven(char* to, V a, V b, std::index_sequence<Lane...>) {
  constexpr size_t kCount = sizeof...(Lane);
  Store(to, Shuffle<(Lane / 2 + Lane % 2 * kCount)...>(a, b));
  Store(to + sizeof(V), Shuffle<((kCount + Lane) / 2 + Lane % 2 * kCount)...>(a, b));
}

// Swaps the Size-lane groups that lie off the diagonal of the two rows.
template <size_t Size, class V, size_t... Lane>
CUSTOS_INLINE void SwapGroups(V& upper, V& lower, std::index_sequence<Lane...>) {
  constexpr size_t kCount = sizeof...(Lane);
  const V a = upper;
  const V b = lower;
  upper = Shuffle<(Lane & Size ? kCount + Lane - Size : Lane)...>(a, b);
  lower = Shuffle<(Lane & Size ? kCount + Lane : Lane + Size)...>(a, b);
}

}  // namespace custos::CUSTOS_ISA
