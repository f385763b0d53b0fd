// Every array of a convolution is seen with six axes: the group, the channel within it, and four of pixels. Those of an
// image are the batch and three spatial ones. The weights' channels are the filters, and their pixels the input's
// channels and the taps.
#pragma once

#include <array>

#include "../converter.h"

namespace custos {

constexpr size_t kGroup = 0, kChannel = 1, kFirstPixel = 2, kBoxAxes = 6;

// A shape, a position, or strides in bytes.
using Box = std::array<int64_t, kBoxAxes>;

inline int64_t Dot(const Box& position, const Box& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < kBoxAxes; axis++) offset += position[axis] * strides[axis];
  return offset;
}

struct BoxView {
  char* at;
  Box strides;

  BoxView From(const Box& position) const { return {at + Dot(position, strides), strides}; }
};

struct Region {
  Box origin;
  Box shape;
};

// Converts from the converter's dtype.
void CopyBox(const Converter& converter, const BoxView& to, const BoxView& from, const Box& shape);

}  // namespace custos
