#include "conv.h"

#include "lookups.h"
#include "vector.h"

namespace custos::CUSTOS_ISA {
namespace {

constexpr size_t kRows = 6;
// As in a gemm's tile.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr size_t kVectors = 4;
#else
constexpr size_t kVectors = 2;
#endif

template <class T, bool Lanewise, size_t Rows, size_t Vectors>
__attribute__((noinline)) void MultiplyTile(const ConvProduct& product, size_t first_row, size_t byte) {
  using V = Vector<T>;
  const char* a[Rows];
  V sums[Rows][Vectors];
#pragma GCC unroll 6
  for (size_t row = 0; row < Rows; row++) {
    a[row] = product.a + static_cast<ptrdiff_t>(first_row + row) * product.a_row + (Lanewise ? byte : 0);
#pragma GCC unroll 8
    for (size_t i = 0; i < Vectors; i++) sums[row][i] = V{};
  }
  const char* const b = product.b + byte;
  for (const ConvTerm *term = product.terms, *end = term + product.depth; term < end; term++) {
    V b_row[Vectors];
#pragma GCC unroll 8
    for (size_t i = 0; i < Vectors; i++) b_row[i] = Load<V>(b + term->b + i * sizeof(V));
#pragma GCC unroll 6
    for (size_t row = 0; row < Rows; row++) {
      const char* const at = a[row] + term->a;
#pragma GCC unroll 8
      for (size_t i = 0; i < Vectors; i++) {
        const V factor = Lanewise ? Load<V>(at + i * sizeof(V)) : Splat<V>(Load<T>(at));
        sums[row][i] = MulAdd(factor, b_row[i], sums[row][i]);
      }
    }
  }
  const bool accumulate = product.accumulate;
  const ptrdiff_t c_row = product.c_row;
  char* const c = product.c + static_cast<ptrdiff_t>(first_row) * c_row + byte;
#pragma GCC unroll 6
  for (size_t row = 0; row < Rows; row++) {
#pragma GCC unroll 8
    for (size_t i = 0; i < Vectors; i++) {
      char* const at = c + static_cast<ptrdiff_t>(row) * c_row + i * sizeof(V);
      Store(at, accumulate ? Load<V>(at) + sums[row][i] : sums[row][i]);
    }
  }
}

// Works on from vector `first` in tiles of this width, and leaves the rest to narrower ones.
template <class T, bool Lanewise, size_t Rows, size_t Vectors = (Rows == 1 ? 2 : 1) * kVectors>
CUSTOS_INLINE void MultiplyStrip(const ConvProduct& product, size_t row, size_t first, size_t end) {
  // A tile of one vector would wait for its own sums, so five vectors go as three and two.
  for (; end - first >= Vectors && (Vectors != 4 || end - first != 5); first += Vectors) {
    MultiplyTile<T, Lanewise, Rows, Vectors>(product, row, first * kVectorBytes);
  }
  if constexpr (Vectors > 1)
    MultiplyStrip<T, Lanewise, Rows, (Vectors > 4 ? 4 : Vectors - 1)>(product, row, first, end);
}

template <class T, bool Lanewise, size_t Rows, size_t... Fewer>
CUSTOS_INLINE void MultiplyRows(const ConvProduct& product, size_t row) {
  const size_t vectors = (product.columns + kLanes<T> - 1) / kLanes<T>;
  for (; product.rows - row >= Rows && (Rows != 6 || product.rows - row != 8); row += Rows) {
    MultiplyStrip<T, Lanewise, Rows>(product, row, 0, vectors);
  }
  if constexpr (Rows > 1) MultiplyRows<T, Lanewise, Fewer...>(product, row);
}

template <class T>
constexpr ConvPrimitive kConv = {[](const ConvProduct& product) { MultiplyRows<T, false, kRows, 4, 3, 1>(product, 0); },
                                 [](const ConvProduct& product) { MultiplyRows<T, true, 3, 1>(product, 0); }, kRows,
                                 kLanes<T>};

}  // namespace

ConvPrimitive FindConv(DType type) { return type == DType::kF64 ? kConv<double> : kConv<float>; }

}  // namespace custos::CUSTOS_ISA
