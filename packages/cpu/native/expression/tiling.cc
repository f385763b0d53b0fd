#include "tiling.h"

#include <cstdlib>
#include <limits>

#include "../simd/primitives.h"

namespace custos {
namespace {

constexpr int64_t kLine = kCacheLine;

// Elements in a tile. Longer expressions have more values alive at once.
int64_t TileElements(const Kernel& kernel) {
  const size_t nodes = kernel.nodes.size();
  return nodes <= 8 ? 1024 : nodes <= 48 ? 512 : 256;
}

int64_t StrideBytes(const Operand& operand, size_t axis) {
  return std::abs(operand.strides[axis]) * static_cast<int64_t>(StoredBytes(operand.dtype));
}

// Fills a tile: the inner axis as far as `most_inner`, then the outer. Whole granules need no copying.
void SetExtents(Tiling& tiling, size_t outer, size_t inner, int64_t elements, int64_t most_inner) {
  constexpr int64_t kUnit = kGranule;
  const auto fit = [&](size_t axis, int64_t room) {
    const int64_t length = tiling.shape[axis];
    if (length <= room) return length;
    if (room < kUnit) return room;
    // Even tiles, rather than a sliver at the end.
    return RoundUp(DivideUp(length, DivideUp(length, room / kUnit * kUnit)), kUnit);
  };
  tiling.extents.assign(tiling.shape.size(), 1);
  tiling.extents[inner] = fit(inner, most_inner);
  tiling.extents[outer] = fit(outer, std::max<int64_t>(1, elements / tiling.extents[inner]));
  for (size_t axis = 0; axis < tiling.shape.size(); axis++) {
    tiling.counts.push_back(DivideUp(tiling.shape[axis], tiling.extents[axis]));
  }
}

// The axis along which an operand lies in memory, if it jumps from line to line along the last. Otherwise the last.
size_t TransposedAxis(const Kernel& kernel) {
  const size_t last = kernel.shape.size() - 1;
  for (const Operand& operand : kernel.operands) {
    if (StrideBytes(operand, last) < kLine) continue;
    for (size_t axis = 0; axis < last; axis++) {
      if (std::abs(operand.strides[axis]) == 1 && kernel.shape[axis] > 1) return axis;
    }
  }
  return last;
}

// The memory fetched for each step along an axis, by the operands that vary along a row.
int64_t Traffic(const Kernel& kernel, const Tiling& tiling, size_t axis) {
  if (kernel.shape[axis] == 1) return std::numeric_limits<int64_t>::max();
  int64_t bytes = 0;
  for (const Operand& operand : kernel.operands) {
    if (!tiling.StaysPut(operand.strides)) bytes += std::min(StrideBytes(operand, axis), kLine);
  }
  return bytes;
}

size_t CheapestAxis(const Kernel& kernel, const Tiling& tiling, size_t first, size_t end) {
  size_t best = end - 1;
  for (size_t axis = end - 1; axis-- > first;) {
    if (Traffic(kernel, tiling, axis) < Traffic(kernel, tiling, best)) best = axis;
  }
  return best;
}

}  // namespace

int64_t Tiling::CountTiles(size_t first_axis, size_t end_axis) const {
  int64_t tiles = 1;
  for (size_t axis = first_axis; axis < end_axis; axis++) tiles *= counts[axis];
  return tiles;
}

bool Tiling::StaysPut(const Sizes& strides) const {
  return std::all_of(strides.begin() + row_axes, strides.end(), [](int64_t stride) { return stride == 0; });
}

Tiling TileMap(const Kernel& kernel) {
  const Sizes& shape = kernel.shape;
  const size_t last = shape.size() - 1;
  Tiling tiling{shape, {}, {}, TransposedAxis(kernel), last, last, false};
  const int64_t elements = TileElements(kernel);
  if (tiling.kept_axis != last) {
    // Nearly square, so that both ways of lying in memory use whole lines.
    const int64_t rows = std::min<int64_t>(shape[tiling.kept_axis], 64);
    SetExtents(tiling, tiling.kept_axis, last, 4 * elements, std::max<int64_t>(32, 4 * elements / rows));
    return tiling;
  }
  // The axis before the last, unless the two together make a poor tile.
  tiling.kept_axis = last - 1;
  for (size_t axis = last - 1; axis-- > 0 && shape[tiling.kept_axis] * shape[last] < 64;) {
    if (shape[axis] > shape[tiling.kept_axis]) tiling.kept_axis = axis;
  }
  // A row that fills much of a tile is worked where it lies. Several would have to be copied together.
  const bool long_rows = shape[last] >= 128;
  SetExtents(tiling, tiling.kept_axis, last, long_rows ? 1 : elements, elements);
  return tiling;
}

Tiling TileReduce(const Kernel& kernel) {
  Tiling tiling{kernel.shape, {}, {}, 0, 0, kernel.kept_axes, false};
  tiling.kept_axis = CheapestAxis(kernel, tiling, 0, kernel.kept_axes);
  tiling.run_axis = CheapestAxis(kernel, tiling, kernel.kept_axes, kernel.shape.size());
  tiling.across = Traffic(kernel, tiling, tiling.kept_axis) < Traffic(kernel, tiling, tiling.run_axis);
  const size_t inner = tiling.across ? tiling.kept_axis : tiling.run_axis;
  const size_t outer = tiling.across ? tiling.run_axis : tiling.kept_axis;
  const int64_t elements = std::max<int64_t>(512, TileElements(kernel));
  // Rows that are written as well as reduced can't be split among threads, so their columns must be.
  const bool writes_rows = std::any_of(kernel.stores.begin(), kernel.stores.end(), [&](const Store& store) {
    return !tiling.StaysPut(kernel.operands[store.operand].strides);
  });
  const int64_t most_inner = tiling.across && writes_rows ? 256 : elements;
  SetExtents(tiling, outer, inner, kernel.shape[inner] >= 192 ? 1 : elements, most_inner);
  return tiling;
}

}  // namespace custos
