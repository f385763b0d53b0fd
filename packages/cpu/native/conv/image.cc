// A convolution's output, or its input, as a product of the weights, read where they lie, and a patch of the other
// image. Vectors run along the pixels, or along the groups where a depthwise image lies that way. The input's pixels
// fall into phases, one for each remainder by the strides, and each phase is a convolution with some of the taps.
// The order of the sums depends on the weights' shape alone.
#include <cmath>
#include <cstring>
#include <utility>

#include "../workspace.h"
#include "patch.h"
#include "result_writer.h"

namespace custos {
namespace {

// A patch and its sums stay in the L2 cache.
constexpr double kPatchBytes = 256 << 10;
constexpr double kSumsBytes = 192 << 10;
// Groups that are small share a patch, which stays in the L1 cache.
constexpr double kBandBytes = 16 << 10;
// Channels are summed in runs of about this many terms.
constexpr int64_t kMostDepth = 576;
constexpr int64_t kMostRun = 256;

struct Tap {
  int64_t index;
  int64_t offset;
};

// For each phase along an axis.
using PhaseTaps = std::vector<std::vector<Tap>>;

class ConvImageProgram : public Program {
 public:
  ConvImageProgram(const Kernel& kernel, const Convolution& conv, Machine machine)
      : pool_(machine.pool),
        primitive_(machine.primitives.conv(ValueTypeOf(conv.dtype))),
        converter_(conv.dtype, machine.primitives),
        bytes_(RegisterBytes(conv.dtype)),
        lanes_(primitive_.lanes),
        backward_(conv.computes == Convolution::Role::kInput),
        source_(backward_ ? conv.output : conv.input),
        result_(backward_ ? conv.input : conv.output),
        weights_(conv.weights),
        groups_(conv.groups()),
        channels_(source_.shape[kChannel]),
        filters_(result_.shape[kChannel]),
        lanewise_(channels_ * filters_ <= 2 && 2 * groups_ >= lanes_ && source_.LiesChannelsLast()) {
    PlaceWeights();
    std::array<PhaseTaps, kBoxAxes> taps;
    Sweeps sweeps;
    Box steps = {1, 1, 1, 1, 1, 1};
    int64_t most_taps = 1;
    for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) {
      if (backward_) steps[axis] = conv.stride[axis];
      taps[axis] = TapsAlong(conv, axis);
      Sizes offsets;
      size_t most = 1;
      for (const auto& phase : taps[axis]) {
        for (const Tap& tap : phase) offsets.push_back(tap.offset);
        most = std::max(most, phase.size());
      }
      most_taps *= most;
      all_taps_ *= conv.Taps(axis);
      phase_count_ *= taps[axis].size();
      sweeps[axis] = Sweep(DivideUp(result_.shape[axis], steps[axis]), conv.stride[axis] / steps[axis], offsets);
    }
    run_ = DivideUp(channels_, DivideUp(channels_, std::clamp<int64_t>(kMostDepth / most_taps, 1, kMostRun)));
    const Blocking blocking = Cut(sweeps);
    patch_ = Patch(std::move(sweeps), blocking, band_, run_, lanewise_, bytes_);

    const auto positions = static_cast<int64_t>(blocking.positions_with_gaps);
    sum_strides_ = patch_.strides();
    sum_strides_[kChannel] = lanewise_ ? positions * band_ * bytes_ : RoundUp<int64_t>(positions, kGranule) * bytes_;
    sum_strides_[kGroup] = lanewise_ ? bytes_ : part_ * sum_strides_[kChannel];
    Box largest = blocking.extents;
    largest[kGroup] = band_;
    largest[kChannel] = part_;
    AddPhases(kernel, machine.primitives, taps, steps, largest);

    units_ = patch_.blocks() * DivideUp(groups_, band_) * DivideUp(filters_, part_) * phase_count_;
    Carver measure;
    Carve(measure);
    workspace_bytes_ = measure.bytes();
  }

  size_t ScratchBytes() const override { return copied_weights_bytes_; }

  void Run(Launch& launch) const override {
    const char* const weights = copied_weights_bytes_ > 0 ? CopyWeights(launch) : weights_.In(launch).at;
    pool_.RunRanges(units_, pool_.TasksFor(work_, units_), workspace_bytes_,
                    [&](int64_t unit, int64_t end, Worker worker) {
                      Carver carver(worker.workspace);
                      Space space = Carve(carver);
                      for (; unit < end; unit++) Work(launch, weights, space, unit);
                    });
  }

 private:
  struct Phase {
    Box start;
    // For a whole run of channels.
    Range terms;
    size_t writer;
  };

  struct Space {
    char *patch, *sums, *writer;
    Patch::Padding zeroed = Patch::kNothingZeroed;
    // The block and band that the patch holds all the channels of.
    int64_t held = -1;
  };

  Space Carve(Carver& carver) const {
    return {carver.Take<char>(patch_.bytes()),
            carver.Take<char>((lanewise_ ? 1 : band_) * part_ * sum_strides_[kChannel]),
            carver.Take<char>(writer_bytes_)};
  }

  void PlaceWeights() {
    weight_strides_ = weights_.strides;
    if (lanewise_ || converter_.bytes() != bytes_) {
      std::array<size_t, kBoxAxes> order = {5, 4, 3, 2, 1, 0};
      std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
        if (lanewise_ && (a == kGroup || b == kGroup)) return b != kGroup;
        return weights_.strides[a] < weights_.strides[b];
      });
      int64_t stride = bytes_;
      for (const size_t axis : order) {
        weight_strides_[axis] = stride;
        stride = Product({stride, lanewise_ && axis == kGroup ? RoundUp(groups_, lanes_) : weights_.shape[axis]});
      }
      copied_weights_bytes_ = stride;
    }
    filter_stride_ = weight_strides_[backward_ ? kFirstPixel : kChannel];
    channel_stride_ = weight_strides_[backward_ ? kChannel : kFirstPixel];
  }

  const char* CopyWeights(const Launch& launch) const {
    if (lanewise_) std::memset(launch.scratch, 0, copied_weights_bytes_);
    const size_t axis = groups_ > 1 ? kGroup : kChannel;
    const int64_t count = weights_.shape[axis];
    pool_.RunRanges(count, pool_.TasksFor(copied_weights_bytes_ / 2.0, count), 0,
                    [&](int64_t begin, int64_t end, Worker) {
                      Region part{{}, weights_.shape};
                      part.origin[axis] = begin;
                      part.shape[axis] = end - begin;
                      CopyBox(converter_, BoxView{launch.scratch, weight_strides_}.From(part.origin),
                              weights_.In(launch).From(part.origin), part.shape);
                    });
    return launch.scratch;
  }

  PhaseTaps TapsAlong(const Convolution& conv, size_t axis) const {
    const int64_t step = backward_ ? conv.stride[axis] : 1;
    PhaseTaps phases(std::min(step, result_.shape[axis]));
    for (int64_t tap = 0; tap < conv.Taps(axis); tap++) {
      const int64_t offset = conv.OffsetOf(axis, tap);
      const int64_t phase = (offset % step + step) % step;
      if (phase < static_cast<int64_t>(phases.size()))
        phases[phase].push_back({tap, backward_ ? (phase - offset) / step : offset});
    }
    return phases;
  }

  // Chooses the blocks of pixels, the bands of groups and the parts of the filters, by an estimate of the time.
  Blocking Cut(const Sweeps& sweeps) {
    const auto threads = static_cast<double>(pool_.size());
    const auto rows = static_cast<int64_t>(primitive_.rows);
    const int64_t wide = lanewise_ ? DivideUp(DivideUp(groups_, lanes_), DivideUp(groups_, 8 * lanes_)) * lanes_ : 1;
    const bool one_run = run_ == channels_;
    Blocking best{};
    double least = INFINITY;
    for (const Blocking& blocking : CandidateBlockings(sweeps, source_, lanewise_ ? 1 : lanes_, bytes_)) {
      const double patch_bytes = run_ * blocking.planes * blocking.plane_size * wide * bytes_;
      const double row_bytes = blocking.positions_with_gaps * wide * bytes_;
      const double vectors = std::ceil(row_bytes / bytes_ / lanes_);
      const double copy_cost =
          lanewise_ ? 3 * blocking.planes * blocking.plane_size * wide / lanes_ + 100 : blocking.copy_cost;
      // A weight takes time to arrive, and a tile of one vector is no faster than one of two.
      const double product_cost = channels_ * all_taps_ * (std::max(vectors, 2.0) + 0.5);
      const double write_cost =
          phase_count_ * (100 + vectors * (blocking.positions < blocking.positions_with_gaps ? 5 : 3));
      const auto most_part = static_cast<int64_t>(std::max(1.0, (one_run ? kSumsBytes / 2 : kSumsBytes) / row_bytes));
      for (int64_t parts = DivideUp(filters_, most_part);; parts += std::max<int64_t>(1, parts / 4)) {
        const int64_t part = lanewise_ ? filters_ : std::min(filters_, RoundUp(DivideUp(filters_, parts), rows));
        const double fitting = kBandBytes / (patch_bytes + part * row_bytes);
        const int64_t band = lanewise_ ? wide : part < filters_ ? 1 : std::clamp<int64_t>(fitting, 1, groups_);
        const double patches = blocking.blocks * DivideUp(groups_, band);
        const double units = patches * DivideUp(filters_, part) * phase_count_;
        // The units of a task share a patch that has all the channels.
        const double copies = one_run ? std::min(units, patches + (threads == 1 ? 0 : 8 * threads)) : units;
        const double cost = blocking.blocks * DivideUp(groups_, wide) *
                                (copies / patches * channels_ * copy_cost + filters_ * (product_cost + write_cost)) +
                            500 * units;
        const double busy = pool_.TasksFor(4 * cost, pool_.size());
        const double time = cost * std::ceil(units / busy) / units * std::max(1.0, patch_bytes / kPatchBytes);
        if (time < least) {
          least = time;
          best = blocking;
          part_ = part;
          band_ = band;
          work_ = 4 * cost;
        }
        if (part <= rows || lanewise_ || units > 8 * threads) break;
      }
    }
    return best;
  }

  void AddPhases(const Kernel& kernel, const Primitives& primitives, const std::array<PhaseTaps, kBoxAxes>& taps,
                 const Box& steps, const Box& largest) {
    for (int64_t index = 0; index < phase_count_; index++) {
      Box start{}, counts{};
      // `a` is in the weights and `b` in the patch.
      std::vector<ConvTerm> terms = {{0, 0}};
      int64_t rest = index;
      for (size_t axis = kBoxAxes; axis-- > kFirstPixel; rest /= taps[axis].size()) {
        start[axis] = rest % taps[axis].size();
        counts[axis] = DivideUp(result_.shape[axis] - start[axis], steps[axis]);
        const std::vector<ConvTerm> inner = std::exchange(terms, {});
        for (const Tap& tap : taps[axis][start[axis]]) {
          const ConvTerm own{tap.index * weight_strides_[axis], patch_.OffsetOfTap(axis, tap.offset)};
          for (const ConvTerm& term : inner) terms.push_back({own.a + term.a, own.b + term.b});
        }
      }
      const auto first = static_cast<int64_t>(terms_.size());
      for (int64_t channel = 0; channel < run_; channel++) {
        for (const ConvTerm& term : terms) {
          const ConvTerm placed{term.a + channel * channel_stride_, term.b + channel * patch_.strides()[kChannel]};
          terms_.push_back(lanewise_ ? ConvTerm{placed.b, placed.a} : placed);
        }
      }
      size_t writer = 0;
      while (writer < writers_.size() && writers_[writer]->counts() != counts) writer++;
      if (writer == writers_.size()) {
        writers_.push_back(std::make_unique<ResultWriter>(kernel, primitives, result_, false, counts, steps, largest));
        writer_bytes_ = std::max(writer_bytes_, writers_.back()->WorkspaceBytes());
      }
      phases_.push_back({start, {first, static_cast<int64_t>(terms_.size())}, writer});
    }
  }

  void Work(const Launch& launch, const char* weights, Space& space, int64_t unit) const {
    const Phase& phase = phases_[unit % phase_count_];
    const ResultWriter& writer = *writers_[phase.writer];
    const int64_t parts = DivideUp(filters_, part_), bands = DivideUp(groups_, band_);
    const int64_t patch = unit / phase_count_ / parts;
    Region read = patch_.Block(patch / bands);
    read.origin[kGroup] = patch % bands * band_;
    read.shape[kGroup] = std::min(band_, groups_ - read.origin[kGroup]);
    Region written = read;
    written.origin[kChannel] = unit / phase_count_ % parts * part_;
    written.shape[kChannel] = std::min(part_, filters_ - written.origin[kChannel]);
    int64_t positions = 1;
    for (size_t axis = kFirstPixel; axis < kBoxAxes; axis++) {
      written.shape[axis] = std::min(read.shape[axis], writer.counts()[axis] - read.origin[axis]);
      if (written.shape[axis] <= 0) return;
      positions += (written.shape[axis] - 1) * (sum_strides_[axis] / sum_strides_.back());
    }
    weights += read.origin[kGroup] * weight_strides_[kGroup] + written.origin[kChannel] * filter_stride_;
    for (int64_t channel = 0; channel < channels_; channel += run_, weights += run_ * channel_stride_) {
      read.origin[kChannel] = channel;
      read.shape[kChannel] = std::min(run_, channels_ - channel);
      if (space.held != patch && phase.terms.size() > 0) {
        patch_.Fill(space.patch, space.zeroed, converter_, source_, launch, read);
        space.held = run_ == channels_ ? patch : -1;
      }
      Multiply(space, weights, written.shape, positions, terms_.data() + phase.terms.begin,
               phase.terms.size() / run_ * read.shape[kChannel], channel > 0);
    }
    writer.Write(launch, space.writer, {space.sums, sum_strides_}, phase.start, written);
  }

  void Multiply(const Space& space, const char* weights, const Box& shape, size_t positions, const ConvTerm* terms,
                size_t depth, bool accumulate) const {
    const auto groups = static_cast<size_t>(shape[kGroup]), filters = static_cast<size_t>(shape[kChannel]);
    if (lanewise_) {
      for (int64_t filter = 0; filter < shape[kChannel]; filter++) {
        primitive_.lanewise({space.patch, sum_strides_.back(), weights + filter * filter_stride_,
                             space.sums + filter * sum_strides_[kChannel], sum_strides_.back(), positions, groups,
                             terms, depth, accumulate});
      }
      return;
    }
    for (int64_t group = 0; group < shape[kGroup]; group++) {
      primitive_.outer({weights + group * weight_strides_[kGroup], filter_stride_,
                        space.patch + group * patch_.strides()[kGroup], space.sums + group * sum_strides_[kGroup],
                        sum_strides_[kChannel], filters, positions, terms, depth, accumulate});
    }
  }

  ThreadPool& pool_;
  ConvPrimitive primitive_;
  Converter converter_;
  int64_t bytes_, lanes_;
  bool backward_;
  ConvArray source_, result_, weights_;
  // In each group, the source has `channels_` and the result `filters_`.
  int64_t groups_, channels_, filters_;
  bool lanewise_;

  // Of the weights as they are multiplied: in the scratch memory, if they are not fit for that as they lie.
  Box weight_strides_;
  int64_t filter_stride_, channel_stride_;
  size_t copied_weights_bytes_ = 0;

  int64_t all_taps_ = 1;
  int64_t phase_count_ = 1;
  // A unit has one phase of a block of pixels, for a band of groups and a part of their filters.
  int64_t run_, band_, part_, units_;
  double work_;
  Patch patch_;
  Box sum_strides_;
  std::vector<Phase> phases_;
  std::vector<ConvTerm> terms_;
  std::vector<std::unique_ptr<ResultWriter>> writers_;
  size_t writer_bytes_ = 0;
  size_t workspace_bytes_;
};

}  // namespace

std::unique_ptr<Program> CompileConvImage(const Kernel& kernel, const Convolution& convolution, Machine machine) {
  return std::make_unique<ConvImageProgram>(kernel, convolution, machine);
}

}  // namespace custos
