// One thread's product of two blocks that fit its caches. Gemms, convolutions and attention are made of these.
#pragma once

#include "program.h"

namespace custos {

inline Strided Transposed(const Strided& grid) { return {grid.at, grid.column, grid.row}; }

class Multiplier {
 public:
  // `type`, which is f32 or f64, is that of A, of the packed B and of C.
  Multiplier(const Primitives& primitives, DType type) : Multiplier(primitives, type, type) {}
  // For factors of these dtypes. A and the packed B are then words (see Factor), and C has A's value type.
  Multiplier(const Primitives& primitives, DType a, DType b);

  const Factor& FactorOf(DType dtype) const { return pairs_ ? *pairs_ : *primitives_.factor(dtype); }
  // How many hold this many elements of the inner axis.
  int64_t Words(int64_t depth) const { return pairs_ ? (depth + 1) / 2 : depth; }

  // The tile of C that stays in the vector registers. Its columns are also a panel's.
  int64_t tile_rows() const { return primitive_.max_rows; }
  int64_t tile_columns() const { return primitive_.max_columns; }
  int64_t lanes() const { return primitive_.lanes; }

  // Copies exactly depth × width elements of `dtype`, with any strides, into words. Rows follow the inner axis, and one
  // of the strides of `to` is a word's.
  void Pack(const Strided& to, const Strided& from, DType dtype, int64_t depth, int64_t width) const {
    if (static_cast<int64_t>(StoredBytes(dtype)) < bytes_) return Convert(to, from, dtype, depth, width);
    to.column == bytes_ ? move_(to, from, depth, width) : move_(Transposed(to), Transposed(from), width, depth);
  }
  // The same for rows of A, into contiguous rows that are `pitch` bytes apart.
  void Widen(char* to, ptrdiff_t pitch, Strided from, DType dtype, int64_t rows, int64_t columns) const {
    Pack({to, bytes_, pitch}, {from.at, from.column, from.row}, dtype, columns, rows);
  }

  // Panels of tile_columns() lie one after another, each row by row. The last has its rows padded by zeros to lanes().
  void PackB(char* to, const Strided& b, DType dtype, int64_t depth, int64_t columns) const;
  size_t PackedBytes(int64_t depth, int64_t columns) const { return Words(depth) * RoundUp(columns, lanes()) * bytes_; }

  // As the primitive, with any number of rows and of panels. The packed B should fit the L2 cache.
  void Multiply(const GemmTile& block) const;

 private:
  void Convert(const Strided& to, const Strided& from, DType dtype, int64_t depth, int64_t width) const;
  void ConvertInPieces(const Strided& to, const Strided& from, DType dtype, int64_t depth, int64_t width) const;

  const Primitives& primitives_;
  // Null unless words hold two elements.
  const Factor* pairs_;
  GemmPrimitive primitive_;
  int64_t bytes_;
  Move move_;
};

}  // namespace custos
