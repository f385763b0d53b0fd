// Exchanges of lanes between two vectors.
#pragma once

#include <utility>

#include "vector.h"

namespace custos::CUSTOS_ISA {

// Swaps the Size-lane groups that lie off the diagonal of the two rows.
template <size_t Size, class V, size_t... Lane>
CUSTOS_INLINE void SwapGroups(V& upper, V& lower, std::index_sequence<Lane...>) {
  constexpr size_t kCount = sizeof...(Lane);
  const V a = upper;
  const V b = lower;
#if defined(__clang__)
  upper = __builtin_shufflevector(a, b, (Lane & Size ? kCount + Lane - Size : Lane)...);
  lower = __builtin_shufflevector(a, b, (Lane & Size ? kCount + Lane : Lane + Size)...);
#else
  upper = __builtin_shuffle(a, b, Bits<V>{(Lane & Size ? kCount + Lane - Size : Lane)...});
  lower = __builtin_shuffle(a, b, Bits<V>{(Lane & Size ? kCount + Lane : Lane + Size)...});
#endif
}

}  // namespace custos::CUSTOS_ISA
