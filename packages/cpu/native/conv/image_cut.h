// How the work on a convolution's output or input is cut into units. No choice here changes the order of a sum.
#pragma once

#include "patch.h"

namespace custos {

// In each group, the source has `channels` and the result `filters`.
struct ImageWork {
  const Sweeps& sweeps;
  const ConvArray& source;
  const ConvArray& result;
  // The channels that are summed at a time.
  int64_t run;
  int64_t taps;
  int64_t phases;
  // Of a sum.
  int64_t bytes;
};

// A unit has one phase of a block of pixels, for a band of groups and a part of their filters.
struct ImageCut {
  // What vectors run along. Only along pixels can the weights be read where they lie.
  enum Lanes { kPixels, kFilters, kGroups } lanes;
  Blocking blocking;
  int64_t band;
  int64_t part;
  // As ThreadPool counts it.
  double work;
};

inline bool CopiesChannelsLast(const ImageCut& cut, const ConvArray& source) {
  return cut.lanes == ImageCut::kFilters && source.LiesChannelsLast();
}

// Takes the least of its estimates of the time.
ImageCut CutImage(const ImageWork& work, const ConvPrimitive& primitive, const ThreadPool& pool);

}  // namespace custos
