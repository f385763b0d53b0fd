#include "multiplier.h"

#include <cstring>

#include "reader.h"

namespace custos {

Multiplier::Multiplier(const Primitives& primitives, DType type)
    : primitives_(primitives), primitive_(primitives.gemm(type)), bytes_(StoredBytes(type)) {
  Require(primitive_.multiply, "a product has a dtype that can be multiplied");
}

void Multiplier::Widen(char* to, ptrdiff_t pitch, Strided from, DType dtype, int64_t rows, int64_t columns) const {
  const auto stored = static_cast<int64_t>(StoredBytes(dtype));
  const Move move = primitives_.move(stored);
  if (stored == bytes_) return move({to, pitch, bytes_}, from, rows, columns);
  const Elementwise widen = primitives_.widen(dtype);
  constexpr int64_t kSide = 64;
  alignas(kCacheLine) char narrow[kSide * kSide * 2];
  alignas(kCacheLine) char wide[kSide * kSide * 4];
  for (int64_t row = 0; row < rows; row += kSide) {
    for (int64_t column = 0; column < columns; column += kSide) {
      const int64_t height = std::min(kSide, rows - row);
      const int64_t width = std::min(kSide, columns - column);
      move({narrow, width * stored, stored}, {from.at + row * from.row + column * from.column, from.row, from.column},
           height, width);
      widen(wide, narrow, nullptr, nullptr, height * width, reinterpret_cast<uintptr_t>(narrow));
      primitives_.move(4)({to + row * pitch + column * 4, pitch, 4}, {wide, width * 4, 4}, height, width);
    }
  }
}

void Multiplier::PackB(char* to, Strided b, DType dtype, int64_t depth, int64_t columns) const {
  for (int64_t column = 0; column < columns; column += tile_columns(), to += depth * tile_columns() * bytes_) {
    const int64_t width = std::min(tile_columns(), columns - column);
    const int64_t padded = RoundUp(width, lanes());
    if (padded > width) std::memset(to, 0, depth * padded * bytes_);
    Widen(to, padded * bytes_, {b.at + column * b.column, b.row, b.column}, dtype, depth, width);
  }
}

void Multiplier::Multiply(const GemmTile& block) const {
  const auto rows = static_cast<int64_t>(block.rows);
  const auto columns = static_cast<int64_t>(block.columns);
  const int64_t rows_ahead_each = DivideUp(tile_rows(), DivideUp(columns, tile_columns()));
  GemmTile tile = block;
  for (int64_t row = 0; row < rows; row += tile_rows()) {
    tile.a = block.a + row * tile.a_row;
    tile.rows = std::min(tile_rows(), rows - row);
    // The tiles share the fetching of the next rows of A, unless those are packed or transposed.
    const int64_t ahead_end = tile.a_column == bytes_ ? std::min(rows, row + 2 * tile_rows()) : 0;
    int64_t ahead_row = row + tile_rows();
    for (int64_t column = 0; column < columns; column += tile_columns()) {
      tile.b = block.b + column * static_cast<int64_t>(tile.depth) * bytes_;
      tile.c = block.c + row * tile.c_row + column * bytes_;
      tile.columns = std::min(tile_columns(), columns - column);
      for (int64_t i = 0; i < rows_ahead_each && ahead_row < ahead_end; i++, ahead_row++) {
        const char* next = block.a + ahead_row * tile.a_row;
        for (size_t at = 0; at < tile.depth * bytes_; at += kCacheLine) __builtin_prefetch(next + at, 0, 2);
      }
      primitive_.multiply(tile);
    }
  }
}

}  // namespace custos
