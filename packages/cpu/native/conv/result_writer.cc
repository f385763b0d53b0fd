#include "result_writer.h"

namespace custos {

ResultWriter::ResultWriter(const Kernel& kernel, const Primitives& primitives, const ConvArray& result, bool is_weights,
                           const Box& counts, const Box& steps, const Box& largest)
    : result_(result),
      counts_(counts),
      steps_(steps),
      copier_(ValueTypeOf(kernel.operands[0].dtype), primitives),
      channels_last_(result.LiesChannelsLast()),
      scalars_(kernel.scalars.size()) {
  if (Epilogue::OnlyCopies(kernel)) return;
  const auto map = std::make_shared<Kernel>(*kernel.epilogue);
  const size_t rank = map->shape.size();
  const size_t channel_axis = is_weights ? 0 : 1;
  std::vector<size_t> pixel_axes;
  for (size_t i = 1; i < map->operands.size(); i++) {
    operands_.push_back({i + 1 == map->operands.size() ? kProductResult : kProductResult + i, {}});
  }
  for (size_t axis = 0; axis < rank; axis++) {
    if (axis == channel_axis) continue;
    pixel_axes.push_back(axis);
    const size_t own = axis < 2 ? kFirstPixel : kBoxAxes - rank + axis;
    for (size_t i = 0; i < operands_.size(); i++) {
      int64_t& stride = map->operands[i + 1].strides[axis];
      if (map->shape[axis] > 1) operands_[i].strides[own] = stride * StoredBytes(map->operands[i + 1].dtype);
      stride = counts[own] > 1 ? stride * steps[own] : 0;
    }
    map->shape[axis] = counts[own];
  }
  Kernel lattice = kernel;
  lattice.epilogue = map;
  const int64_t channels = largest[kGroup] * largest[kChannel];
  const int64_t pixels = Product(Sizes(largest.begin() + kFirstPixel, largest.end()));
  pitch_ = RoundUp<int64_t>(channels_last_ ? channels : pixels, kGranule);
  dense_bytes_ = Product({channels_last_ ? pixels : channels, pitch_, copier_.bytes()});
  const std::vector<size_t> channel_axes = {channel_axis};
  epilogue_.emplace(lattice, primitives, channels_last_ ? pixel_axes : channel_axes,
                    channels_last_ ? channel_axes : pixel_axes, pitch_);
}

BoxView ResultWriter::Lattice(const Launch& launch, const Box& start) const {
  BoxView view = result_.In(launch).From(start);
  for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) view.strides[axis] *= counts_[axis] > 1 ? steps_[axis] : 0;
  return view;
}

void ResultWriter::Write(const Launch& launch, char* workspace, BoxView sums, const Box& start,
                         const Region& region) const {
  if (!epilogue_) return CopyBox(copier_, Lattice(launch, start).From(region.origin), sums, region.shape);
  const int64_t bytes = copier_.bytes();
  BoxView dense{workspace, {}};
  dense.strides[kChannel] = channels_last_ ? bytes : pitch_ * bytes;
  dense.strides[kGroup] = region.shape[kChannel] * dense.strides[kChannel];
  int64_t first_pixel = 0, pixels = 1, lattice_stride = 1;
  for (size_t axis = kBoxAxes; axis-- > kFirstPixel; lattice_stride *= counts_[axis]) {
    dense.strides[axis] = pixels * (channels_last_ ? pitch_ * bytes : bytes);
    first_pixel += region.origin[axis] * lattice_stride;
    pixels *= region.shape[axis];
  }
  bool lies_so = true;
  for (size_t axis = 0; axis < kBoxAxes; axis++)
    lies_so &= region.shape[axis] == 1 || dense.strides[axis] == sums.strides[axis];
  if (!lies_so) CopyBox(copier_, dense, sums, region.shape);

  Launch shifted;
  std::copy_n(launch.scalars, scalars_, shifted.scalars);
  for (const auto& [place, strides] : operands_) {
    shifted.operands[place] = launch.operands[place] + Dot(start, strides);
    shifted.limits[place] = launch.limits[place];
  }
  const int64_t first_channel = region.origin[kGroup] * result_.shape[kChannel] + region.origin[kChannel];
  const Range channels{first_channel, first_channel + region.shape[kGroup] * region.shape[kChannel]};
  const Range places{first_pixel, first_pixel + pixels};
  epilogue_->Run(shifted, workspace + dense_bytes_, lies_so ? sums.at : dense.at, channels_last_ ? places : channels,
                 channels_last_ ? channels : places);
}

}  // namespace custos
