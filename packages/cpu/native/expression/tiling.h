// How an expression kernel's shape is cut into tiles whose values fit in the L1 cache.
#pragma once

#include <algorithm>
#include <optional>

#include "../kernel.h"

namespace custos {

// Such a row makes a tile by itself, and is worked where it lies. Several would have to be copied together.
constexpr int64_t kLongRow = 192;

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
  // Whether every reduction takes its terms straight from memory, so that tiles need not fit in the cache.
  bool direct = false;
  // Where a map's inputs all have short rows with the same gaps between them, as a stencil's do, the gaps are computed
  // too and dropped at the store. This is then the distance between rows, in elements, and otherwise 0.
  int64_t gapped_pitch = 0;

  int64_t kept() const { return extents[kept_axis]; }
  int64_t run() const { return extents[run_axis]; }
  int64_t CountTiles(size_t first_axis, size_t end_axis) const;
  int64_t RowGroups() const { return CountTiles(0, row_axes); }
  int64_t TilesInRow() const { return CountTiles(row_axes, shape.size()); }
  // Whether something with these strides is constant along every row.
  bool StaysPut(const Sizes& strides) const;
};

// The operands that a reduction's terms, and their weights if any, can be read from where they lie.
struct DirectTerms {
  int values;
  std::optional<int> weights;
  // Or else the slot of a scalar that weighs them all.
  std::optional<int> scale = std::nullopt;
};
std::optional<DirectTerms> FindDirectTerms(const Kernel& kernel, const Node& reduce, const Tiling& tiling);

inline bool AllZero(const Sizes& strides, size_t first = 0) {
  return std::all_of(strides.begin() + first, strides.end(), [](int64_t stride) { return stride == 0; });
}

bool IsChainable(const Node& node);

// The kernel has rank 2 or more.
Tiling TileMap(const Kernel& kernel);
// Depends on the kernel alone, since it fixes the order of float sums.
Tiling TileReduce(const Kernel& kernel);

}  // namespace custos
