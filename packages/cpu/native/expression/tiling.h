// How an expression kernel's shape is cut into tiles whose values fit in the L1 cache.
#pragma once

#include <algorithm>

#include "../kernel.h"

namespace custos {

// A tile extends along two axes and is one element thick along the rest. In a reduce kernel, one of the two is kept and
// the other, the run axis, is reduced. In a map, the run axis is the last.
struct Tiling {
  Sizes shape;
  // For each axis, the length of a whole tile and the number of tiles.
  Sizes extents;
  Sizes counts;
  size_t kept_axis;
  size_t run_axis;
  // The axes from here on run along a row.
  size_t row_axes;
  // Whether neighbouring elements of a register lie along the kept axis, as in a sum over columns.
  bool across;

  int64_t kept() const { return extents[kept_axis]; }
  int64_t run() const { return extents[run_axis]; }
  int64_t CountTiles(size_t first_axis, size_t end_axis) const;
  int64_t RowGroups() const { return CountTiles(0, row_axes); }
  int64_t TilesInRow() const { return CountTiles(row_axes, shape.size()); }
  // Whether something with these strides is constant along every row.
  bool StaysPut(const Sizes& strides) const;
};

// The kernel has rank 2 or more.
Tiling TileMap(const Kernel& kernel);
// Depends on the kernel alone, since it fixes the order of float sums.
Tiling TileReduce(const Kernel& kernel);

}  // namespace custos
