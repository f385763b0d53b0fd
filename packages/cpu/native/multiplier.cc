#include "multiplier.h"

#include <cstring>

#include "reader.h"

namespace custos {
namespace {

Strided From(const Strided& grid, int64_t row, int64_t column) {
  return {grid.at + row * grid.row + column * grid.column, grid.row, grid.column};
}

}  // namespace

Multiplier::Multiplier(const Primitives& primitives, DType a, DType b)
    : primitives_(primitives), pairs_(nullptr), bytes_(RegisterBytes(a)), move_(primitives.move(bytes_)) {
  Require(primitives.factor(a) && primitives.factor(b) && ValueTypeOf(a) == ValueTypeOf(b),
          "a product's factors have dtypes that can be multiplied");
  if (a == DType::kI8) pairs_ = primitives.factor(a);
  if (a == DType::kBF16 && b == a) pairs_ = primitives.bf16_pairs;
  primitive_ = FactorOf(a).gemm;
}

void Multiplier::Convert(const Strided& to, const Strided& from, DType dtype, int64_t depth, int64_t width) const {
  const auto stored = static_cast<int64_t>(StoredBytes(dtype));
  const Factor& factor = FactorOf(dtype);
  if (to.column == bytes_ && from.column == stored) return factor.pack_across(to, from, depth, width);
  if (to.row == bytes_ && from.row == stored) return factor.pack_along(Transposed(to), Transposed(from), width, depth);
  // Two neighbours of bf16 are a word as they lie.
  if (pairs_ && 2 * stored == bytes_ && from.row == stored && depth % 2 == 0) {
    return move_(to, {from.at, bytes_, from.column}, depth / 2, width);
  }
  ConvertInPieces(to, from, dtype, depth, width);
}

// Each piece is made into words as it lies, and then turned.
void Multiplier::ConvertInPieces(const Strided& to, const Strided& from, DType dtype, int64_t depth,
                                 int64_t width) const {
  constexpr int64_t kLong = 256;
  constexpr int64_t kShort = 16;
  const auto stored = static_cast<int64_t>(StoredBytes(dtype));
  const bool along = from.column != stored;
  const int64_t most_depth = (along ? kLong : kShort) * (pairs_ ? 2 : 1);
  const int64_t most_width = along ? kShort : kLong;
  alignas(kCacheLine) char words[kShort * kLong * sizeof(float)];
  char gathered[sizeof words];
  const Strided rows{words, kLong * bytes_, bytes_};
  const Strided piece = along ? Transposed(rows) : rows;
  for (int64_t column = 0; column < width; column += most_width) {
    for (int64_t k = 0; k < depth; k += most_depth) {
      const int64_t height = std::min(most_depth, depth - k);
      const int64_t length = std::min(most_width, width - column);
      Strided source = From(from, k, column);
      if (along && from.row != stored) {
        const Strided dense{gathered, stored, most_depth * stored};
        primitives_.move(stored)(dense, source, height, length);
        source = dense;
      }
      Convert(piece, source, dtype, height, length);
      move_(From(to, Words(k), column), piece, Words(height), length);
    }
  }
}

void Multiplier::PackB(char* to, const Strided& b, DType dtype, int64_t depth, int64_t columns) const {
  for (int64_t column = 0; column < columns; column += tile_columns(), to += Words(depth) * tile_columns() * bytes_) {
    const int64_t width = std::min(tile_columns(), columns - column);
    const int64_t padded = (width + lanes() - 1) & -lanes();
    if (padded > width) std::memset(to, 0, Words(depth) * padded * bytes_);
    Pack({to, padded * bytes_, bytes_}, From(b, 0, column), dtype, depth, width);
  }
}

}  // namespace custos
