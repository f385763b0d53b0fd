#include "patch.h"

#include <cmath>
#include <cstring>

namespace custos {
namespace {

constexpr int64_t kMostPositions = 4096;

int64_t Remainder(int64_t offset, int64_t stride) { return (offset % stride + stride) % stride; }

auto ByRemainder(int64_t stride) {
  return [stride](int64_t a, int64_t b) { return Remainder(a, stride) < Remainder(b, stride); };
}

size_t SharedPlaneOf(const Sweep& sweep, int64_t offset) {
  const Sizes& starts = sweep.shared_starts;
  return std::lower_bound(starts.begin(), starts.end(), offset, ByRemainder(sweep.stride)) - starts.begin();
}

Blocking Measure(const Sweeps& sweeps, const Box& extents, unsigned shares, double vector_cost, int64_t lanes) {
  Blocking blocking{extents, shares, 1, 1, 1, 1, 1, 0};
  double row = 0;
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel;) {
    const Sweep& sweep = sweeps[axis];
    const bool shared = shares >> axis & 1;
    blocking.blocks *= DivideUp(sweep.positions, extents[axis]);
    blocking.planes *= (shared ? sweep.shared_starts : sweep.offsets).size();
    blocking.positions *= extents[axis];
    blocking.positions_with_gaps += (extents[axis] - 1) * blocking.plane_size;
    blocking.plane_size *= extents[axis] + (shared ? sweep.halo : 0);
    if (row <= 1) row = blocking.plane_size;
  }
  const double row_cost = vector_cost * std::ceil(row / lanes) + 3;
  // The first line of each channel comes from memory.
  blocking.copy_cost = 100 + blocking.planes * (10 + blocking.plane_size / row * row_cost);
  return blocking;
}

}  // namespace

Sweep::Sweep(int64_t positions, int64_t stride, Sizes taps)
    : positions(positions), stride(stride), offsets(std::move(taps)) {
  if (offsets.empty()) offsets.push_back(0);
  std::sort(offsets.begin(), offsets.end());
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  Sizes sorted = offsets;
  std::stable_sort(sorted.begin(), sorted.end(), ByRemainder(stride));
  for (const int64_t offset : sorted) {
    if (shared_starts.empty() || (offset - shared_starts.back()) % stride != 0) shared_starts.push_back(offset);
    halo = std::max(halo, (offset - shared_starts.back()) / stride);
  }
}

std::vector<Blocking> CandidateBlockings(const Sweeps& sweeps, const ConvArray& image, int64_t lanes, int64_t bytes) {
  const bool contiguous = image.strides.back() <= bytes && sweeps.back().stride == 1;
  unsigned with_halo = 0;
  for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) with_halo |= (sweeps[axis].halo > 0) << axis;
  std::vector<Blocking> candidates;
  Box extents = {1, 1, 1, 1, 1, 1};
  int64_t inner = 1;
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel && inner <= kMostPositions; inner *= sweeps[axis].positions) {
    const int64_t positions = sweeps[axis].positions;
    const int64_t unit = inner == 1 ? lanes : 1;
    for (int64_t most = unit; most * inner <= kMostPositions; most += std::max(unit, most / 8)) {
      extents[axis] = std::min(positions, RoundUp(DivideUp(positions, DivideUp(positions, most)), unit));
      for (unsigned shares = 0; shares <= with_halo; shares += 1 << kFirstPixel) {
        if (!(shares & ~with_halo)) candidates.push_back(Measure(sweeps, extents, shares, contiguous ? 3 : 10, lanes));
      }
      if (most >= positions) break;
    }
    extents[axis] = positions;
  }
  return candidates;
}

Patch::Patch(Sweeps sweeps, const Blocking& blocking, int64_t groups, int64_t channels, size_t innermost, int64_t bytes)
    : sweeps_(std::move(sweeps)), shares_(blocking.shares), extents_(blocking.extents) {
  constexpr auto kLine = static_cast<int64_t>(kCacheLine);
  int64_t stride = bytes * (innermost == kGroup ? groups : innermost == kChannel ? channels : 1);
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel;) {
    blocks_ *= DivideUp(sweeps_[axis].positions, extents_[axis]);
    lengths_[axis] = extents_[axis] + (shares_ >> axis & 1 ? sweeps_[axis].halo : 0);
    strides_[axis] = stride;
    stride = Product({stride, lengths_[axis]});
  }
  stride = RoundUp(stride, kLine);
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel;) {
    plane_strides_[axis] = stride;
    stride = Product({stride, static_cast<int64_t>(Starts(axis).size())});
  }
  for (const auto& [axis, length] : {std::pair{kChannel, channels}, {kGroup, groups}}) {
    // An odd number of lines spreads the channels over all of a cache's sets.
    strides_[axis] = axis == innermost ? bytes : stride | kLine;
    if (axis != innermost) stride = Product({strides_[axis], length});
  }
  // The last vector may pass the end.
  bytes_ = stride + kLine;
}

Region Patch::Block(int64_t index) const {
  Region block{};
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel;) {
    const int64_t count = DivideUp(sweeps_[axis].positions, extents_[axis]);
    block.origin[axis] = index % count * extents_[axis];
    block.shape[axis] = std::min(extents_[axis], sweeps_[axis].positions - block.origin[axis]);
    index /= count;
  }
  return block;
}

int64_t Patch::OffsetOfTap(size_t axis, int64_t offset) const {
  const Sizes& starts = Starts(axis);
  const size_t plane = shares_ >> axis & 1 ? SharedPlaneOf(sweeps_[axis], offset)
                                           : std::lower_bound(starts.begin(), starts.end(), offset) - starts.begin();
  return plane * plane_strides_[axis] + (offset - starts[plane]) / sweeps_[axis].stride * strides_[axis];
}

Region Patch::Footprint(const ConvArray& image, Region region) const {
  for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) {
    const Sweep& sweep = sweeps_[axis];
    const auto clamp = [&](int64_t place) { return std::clamp<int64_t>(place, 0, image.shape[axis]); };
    const int64_t last = (region.origin[axis] + region.shape[axis] - 1) * sweep.stride + sweep.offsets.back();
    region.origin[axis] = clamp(region.origin[axis] * sweep.stride + sweep.offsets[0]);
    region.shape[axis] = clamp(last + 1) - region.origin[axis];
  }
  return region;
}

void Patch::Fill(char* to, Padding& zeroed, const Converter& converter, const ConvArray& image, const Launch& launch,
                 const Region& region) const {
  Padding padding{};
  for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) {
    const Sweep& sweep = sweeps_[axis];
    const int64_t first = region.origin[axis] * sweep.stride;
    const int64_t last_start = *std::max_element(Starts(axis).begin(), Starts(axis).end());
    const int64_t last = first + last_start + (lengths_[axis] - 1) * sweep.stride;
    if (first + sweep.offsets[0] < 0 || last >= image.shape[axis]) padding[axis] = region.origin[axis] + 1;
  }
  // Lanes that are computed and dropped are zeroed at first too, since other kernels' leavings could be slow.
  if (padding != zeroed && (padding != Padding{} || zeroed == kNothingZeroed)) std::memset(to, 0, bytes_);
  zeroed = padding;
  const BoxView from = image.In(launch).From({region.origin[kGroup], region.origin[kChannel]});
  FillPlanes(kFirstPixel, {to, strides_}, from, region.shape, converter, image, region);
}

void Patch::FillPlanes(size_t axis, BoxView to, BoxView from, Box shape, const Converter& converter,
                       const ConvArray& image, const Region& region) const {
  if (axis == kBoxAxes) return CopyBox(converter, to, from, shape);
  const int64_t stride = sweeps_[axis].stride;
  char* plane = to.at;
  char* const image_start = from.at;
  for (const int64_t start : Starts(axis)) {
    const int64_t first = region.origin[axis] * stride + start;
    const auto count_below = [&](int64_t bound) { return DivideUp(std::max<int64_t>(0, bound - first), stride); };
    const int64_t skipped = count_below(0);
    shape[axis] = std::min(lengths_[axis], count_below(image.shape[axis])) - skipped;
    if (shape[axis] > 0) {
      to.at = plane + skipped * strides_[axis];
      from.at = image_start + (first + skipped * stride) * image.strides[axis];
      from.strides[axis] = shape[axis] == 1 ? 0 : stride * image.strides[axis];
      FillPlanes(axis + 1, to, from, shape, converter, image, region);
    }
    plane += plane_strides_[axis];
  }
}

}  // namespace custos
