// The running state of one reduction, for the rows of one tile.
#pragma once

#include <cstring>

#include "schedule.h"

namespace custos {

// Partial results lie side by side, and terms are merged into them lane by lane. A float sum has several levels of
// them, each taking the one below after a few terms, which keeps its error near that of pairwise summation.
class Accumulator {
 public:
  // `storage` holds one level more than the reduction has.
  Accumulator(const ScheduledReduction& reduction, char* storage) : reduction_(reduction), storage_(storage) {}

  // One term for each of the first n lanes.
  void AddLanes(Partials terms, size_t n, uintptr_t ahead) {
    MakeRoom(0);
    Merge(0, terms, n, ahead);
  }

  // One row of terms for each lane, or with `across` one column.
  void AddTile(const Terms& terms, size_t rows, size_t columns, bool across, uintptr_t ahead) {
    MakeRoom(0);
    const size_t lanes = across ? columns : rows;
    const Partials results = Level(filled_[0] > 0 ? reduction_.levels : 0);
    (across ? reduction_.primitives.columns : reduction_.primitives.rows)(results, terms, rows, columns, ahead);
    if (filled_[0] > 0) return Merge(0, results, lanes, reinterpret_cast<uintptr_t>(storage_));
    filled_[0] = lanes;
    terms_[0] = 1;
  }

  // Merges lanes that are a multiple of `kept` apart, and starts afresh. The results last until the next term.
  Partials Finish(size_t kept) {
    int top = reduction_.levels - 1;
    while (top > 0 && filled_[top] == 0) top--;
    for (int level = 0; level < top; level++) Carry(level);
    const Partials results = Level(top);
    for (size_t groups = filled_[top] / kept; groups > 1; groups -= groups / 2) {
      reduction_.primitives.merge(results, From(results, (groups - groups / 2) * kept), groups / 2 * kept,
                                  reinterpret_cast<uintptr_t>(storage_));
    }
    filled_[top] = terms_[top] = 0;
    return results;
  }

  void Copy(Partials to, Partials from, size_t n) const {
    std::memcpy(to.values, from.values, n * reduction_.bytes);
    if (from.places && reduction_.places) {
      std::memcpy(to.places, from.places, n * sizeof(int32_t));
    } else if (reduction_.places) {
      std::memset(to.places, 0, n * sizeof(int32_t));
    }
  }

 private:
  Partials Level(int level) const {
    char* values = storage_ + level * reduction_.width * (reduction_.bytes + (reduction_.places ? sizeof(int32_t) : 0));
    return {values, reinterpret_cast<int32_t*>(values + reduction_.width * reduction_.bytes)};
  }

  Partials From(Partials partials, size_t lane) const {
    return {partials.values + lane * reduction_.bytes, partials.places ? partials.places + lane : nullptr};
  }

  void Merge(int level, Partials terms, size_t n, uintptr_t ahead) {
    const size_t common = std::min(n, filled_[level]);
    if (common > 0) reduction_.primitives.merge(Level(level), terms, common, ahead);
    if (common < n) {
      Copy(From(Level(level), common), From(terms, common), n - common);
      filled_[level] = n;
    }
    terms_[level]++;
  }

  void Carry(int level) {
    Merge(level + 1, Level(level), filled_[level], reinterpret_cast<uintptr_t>(storage_));
    filled_[level] = terms_[level] = 0;
  }

  void MakeRoom(int level) {
    if (terms_[level] < kPartialTerms || level + 1 == reduction_.levels) return;
    MakeRoom(level + 1);
    Carry(level);
  }

  const ScheduledReduction& reduction_;
  char* storage_;

  // For each level, its lanes in use and the terms that it has taken.
  size_t filled_[kMaxPartialLevels] = {};
  int64_t terms_[kMaxPartialLevels] = {};
};

}  // namespace custos
