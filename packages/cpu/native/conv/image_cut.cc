// Costs are in multiply-adds of vectors.
#include "image_cut.h"

#include <cmath>

namespace custos {
namespace {

// A patch, its sums and their weights stay in the L2 cache.
constexpr double kPatchBytes = 192 << 10;
constexpr double kSumsBytes = 192 << 10;
// Groups that are small share a patch, which stays in the L1 cache.
constexpr double kBandBytes = 16 << 10;
constexpr double kMoveCost = 3;
constexpr double kTransposeCost = 10;
// For the first line of a run to come from memory.
constexpr double kWaitCost = 100;
constexpr double kUnitCost = 500;

class Cutter : ImageWork {
 public:
  Cutter(const ImageWork& work, const ConvPrimitive& primitive, const ThreadPool& pool)
      : ImageWork(work), pool_(pool), rows_(primitive.rows), lanes_(primitive.lanes) {}

  ImageCut Best() {
    const bool depthwise = channels_ * filters_ <= 2 && 2 * groups_ >= lanes_ && source.LiesChannelsLast();
    for (const Blocking& blocking : CandidateBlockings(sweeps, source, depthwise ? 1 : lanes_, bytes)) {
      if (depthwise) {
        Consider({ImageCut::kGroups, blocking, EvenPart(groups_, 8 * lanes_, lanes_), filters_, 0});
        continue;
      }
      ConsiderParts(ImageCut::kPixels, blocking, result.LiesChannelsLast() ? lanes_ : rows_, filters_);
      if (filters_ >= lanes_)
        ConsiderParts(ImageCut::kFilters, blocking, std::min<int64_t>(4 * lanes_, 32), 256 / bytes);
    }
    return best_;
  }

 private:
  double PatchBytes(const Blocking& blocking) const { return run * blocking.planes * blocking.plane_size * bytes; }

  void ConsiderParts(ImageCut::Lanes lanes, const Blocking& blocking, int64_t unit, int64_t most) {
    const double row_bytes = blocking.positions_with_gaps * bytes;
    // Parts that share a patch lose nothing by being small.
    const double room = lanes == ImageCut::kPixels && run == channels_ ? kSumsBytes / 2 : kSumsBytes;
    most = std::clamp<int64_t>(room / row_bytes, 1, most);
    for (;; most = most * 3 / 4) {
      const int64_t part = std::min(filters_, EvenPart(filters_, most, unit));
      const bool banded = lanes == ImageCut::kPixels && part == filters_;
      const auto fitting = static_cast<int64_t>(kBandBytes / (PatchBytes(blocking) + part * row_bytes));
      const double units = Consider({lanes, blocking, banded ? std::clamp<int64_t>(fitting, 1, groups_) : 1, part, 0});
      if (most <= unit || pool_.size() == 1 || units > 8.0 * pool_.size()) return;
    }
  }

  // Of one block and group.
  struct Costs {
    double copy;
    double products;
    double write;
  };

  Costs CostsOf(const ImageCut& cut) const {
    const Blocking& blocking = cut.blocking;
    const double terms = static_cast<double>(channels_) * taps;
    const double moved = kMoveCost * blocking.planes * blocking.plane_size * channels_ / lanes_;
    const bool last = result.LiesChannelsLast();
    if (cut.lanes == ImageCut::kGroups) {
      const double vectors = blocking.positions_with_gaps * filters_ / lanes_;
      return {moved, terms * vectors, phases * vectors * kMoveCost};
    }
    if (cut.lanes == ImageCut::kFilters) {
      const double vectors = blocking.positions * DivideUp(filters_, lanes_);
      const auto row = static_cast<double>(blocking.extents.back());
      const double rows = blocking.positions < blocking.positions_with_gaps ? row : blocking.positions;
      // Narrow or short tiles wait for their loads.
      const double slowness = std::max(1.0, rows_ / rows) * (cut.part <= lanes_       ? 1.5
                                                             : cut.part * bytes < 256 ? 1.04
                                                                                      : 1);
      const double rows_cost = blocking.planes * blocking.plane_size / row * DivideUp(channels_, run) * 20;
      return {CopiesChannelsLast(cut, source) ? moved + rows_cost : channels_ * blocking.copy_cost,
              terms * (vectors * slowness + filters_ / 4.0) + vectors * phases * 2,
              phases * (last ? vectors : vectors * kTransposeCost + filters_ * kWaitCost)};
    }
    const double vectors = std::ceil(blocking.positions_with_gaps / lanes_);
    // Shared planes are read at odd addresses. A tile of one vector is no faster than one of two.
    const double slowness = blocking.shares >> (kBoxAxes - 1) ? 1.02 : 1;
    const double move_cost =
        last ? kTransposeCost : kMoveCost * (blocking.positions < blocking.positions_with_gaps ? 1.5 : 1);
    return {channels_ * blocking.copy_cost, terms * filters_ * (std::max(vectors, 2.0) * slowness + 0.25),
            phases * filters_ * (kWaitCost + vectors * move_cost)};
  }

  // Gives the number of units.
  double Consider(ImageCut cut) {
    const Blocking& blocking = cut.blocking;
    const auto threads = static_cast<double>(pool_.size());
    const double patches = blocking.blocks * DivideUp(groups_, cut.band);
    const double units = patches * DivideUp(filters_, cut.part) * phases;
    // The units of a task share a patch that has all the channels.
    const double copies = run == channels_ ? std::min(units, patches + (threads == 1 ? 0 : 8 * threads)) : units;
    const Costs costs = CostsOf(cut);
    const double weights = cut.lanes == ImageCut::kPixels ? 0 : 1.5 * channels_ * taps * filters_;
    const double cost =
        groups_ * (blocking.blocks * (copies / patches * costs.copy + costs.products + costs.write) + weights) +
        kUnitCost * units;
    cut.work = 4 * cost;
    const double busy = pool_.TasksFor(cut.work, pool_.size());
    const double crowding = PatchBytes(blocking) * (cut.lanes == ImageCut::kGroups ? cut.band : 1) / kPatchBytes;
    const double time = cost * std::ceil(units / busy) / units * (1 + std::max(0.0, crowding - 1) / 4);
    if (time < least_) {
      least_ = time;
      best_ = cut;
    }
    return units;
  }

  const ThreadPool& pool_;
  int64_t rows_, lanes_;
  int64_t groups_ = source.shape[kGroup], channels_ = source.shape[kChannel], filters_ = result.shape[kChannel];
  ImageCut best_{};
  double least_ = INFINITY;
};

}  // namespace

ImageCut CutImage(const ImageWork& work, const ConvPrimitive& primitive, const ThreadPool& pool) {
  return Cutter(work, primitive, pool).Best();
}

}  // namespace custos
