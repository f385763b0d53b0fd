// One thread's product of two blocks that fit its caches. Gemms, convolutions and attention are made of these.
#pragma once

#include "program.h"

namespace custos {

class Multiplier {
 public:
  // `type`, which is f32 or f64, is that of A, of the packed B and of C.
  Multiplier(const Primitives& primitives, DType type);

  // The tile of C that stays in the vector registers. Its columns are also a panel's.
  int64_t tile_rows() const { return primitive_.max_rows; }
  int64_t tile_columns() const { return primitive_.max_columns; }
  int64_t lanes() const { return primitive_.lanes; }

  // Copies exactly rows × columns elements of `dtype`, with any strides, into contiguous rows of the multiplier's type
  // that are `pitch` bytes apart.
  void Widen(char* to, ptrdiff_t pitch, Strided from, DType dtype, int64_t rows, int64_t columns) const;

  // Panels of tile_columns() lie one after another, each row by row. The last has its rows padded by zeros to lanes().
  void PackB(char* to, Strided b, DType dtype, int64_t depth, int64_t columns) const;
  size_t PackedBytes(int64_t depth, int64_t columns) const { return depth * RoundUp(columns, lanes()) * bytes_; }

  // As the primitive, with any number of rows and of panels. The packed B should fit the L2 cache.
  void Multiply(const GemmTile& block) const;

 private:
  const Primitives& primitives_;
  GemmPrimitive primitive_;
  int64_t bytes_;
};

}  // namespace custos
