#include "frame.h"

#include <new>

#include "indexed.h"

namespace custos {
namespace {

template <class T>
T* Take(char*& workspace, size_t count) {
  T* taken = reinterpret_cast<T*>(workspace);
  workspace += count * sizeof(T);
  return taken;
}

Strided Dense(char* at, size_t bytes, size_t columns) {
  return {at, static_cast<ptrdiff_t>(columns * bytes), static_cast<ptrdiff_t>(bytes)};
}

}  // namespace

size_t Frame::WorkspaceBytes(const Schedule& schedule) {
  return schedule.register_bytes + (schedule.values + 1) * sizeof(char*) + schedule.streams.size() * sizeof(uint64_t) +
         schedule.reductions.size() * sizeof(Accumulator) + schedule.lines * sizeof(LineWriter);
}

Frame::Frame(const Schedule& schedule, Launch& launch, char* workspace)
    : schedule_(schedule),
      tiling_(schedule.tiling),
      launch_(launch),
      registers_(Take<char>(workspace, schedule.register_bytes)),
      values_(Take<char*>(workspace, schedule.values + 1) + 1),
      positions_(Take<uint64_t>(workspace, schedule.streams.size())),
      accumulators_(Take<Accumulator>(workspace, schedule.reductions.size())),
      lines_(Take<LineWriter>(workspace, schedule.lines)),
      kept_(tiling_.kept()),
      run_(tiling_.run()) {
  values_[kNone] = nullptr;
  std::fill_n(tile_, tiling_.shape.size(), 0);
  for (size_t i = 0; i < schedule.streams.size(); i++) {
    const Stream& stream = schedule.streams[i];
    positions_[i] =
        stream.operand == kNone ? stream.start : reinterpret_cast<uintptr_t>(launch.operands[stream.operand]);
  }
  for (size_t i = 0; i < schedule.reductions.size(); i++) {
    const ScheduledReduction& reduction = schedule.reductions[i];
    const size_t width = tiling_.across ? schedule.capacity : RoundUp(kept_, kGranule);
    new (&accumulators_[i]) Accumulator(reduction, registers_ + reduction.home, width);
  }
  for (size_t i = 0; i < schedule.lines; i++) new (&lines_[i]) LineWriter;
  if (!schedule.constants.empty()) Run(schedule.constants, {1, 1}, 0);
}

Frame::~Frame() {
  for (size_t i = 0; i < schedule_.lines; i++) lines_[i].Flush();
  if (schedule_.lines > 0) schedule_.primitives->fence();
}

void Frame::MoveAlong(size_t axis, int64_t tile) {
  if (tile == tile_[axis]) return;
  const int64_t extent = tiling_.extents[axis];
  const auto distance = static_cast<uint64_t>((tile - tile_[axis]) * extent);
  tile_[axis] = tile;
  uint64_t* position = positions_;
  for (const Stream& stream : schedule_.streams) *position++ += distance * stream.strides[axis];
  const auto present = static_cast<size_t>(std::min(extent, tiling_.shape[axis] - tile * extent));
  if (axis == tiling_.kept_axis) kept_ = present;
  if (axis == tiling_.run_axis) run_ = present;
}

void Frame::Seek(size_t first, size_t end, int64_t tile) {
  for (size_t axis = end; axis-- > first; tile /= tiling_.counts[axis]) MoveAlong(axis, tile % tiling_.counts[axis]);
}

void Frame::Advance(size_t first, size_t end) {
  for (size_t axis = end; axis-- > first;) {
    if (tile_[axis] + 1 < tiling_.counts[axis]) return MoveAlong(axis, tile_[axis] + 1);
    MoveAlong(axis, 0);
  }
}

void Frame::RunElements(const Section& steps, int64_t tile) { Run(steps, TileExtent(), tile); }

void Frame::RunRows(const Section& steps) {
  if (!steps.empty()) Run(steps, {1, kept_}, 0);
}

void Frame::Run(const Section& steps, const Extent extent, const int64_t tile) {
  const size_t n = extent.rows * extent.columns;
  const size_t padded = RoundUp(n, kGranule);
  char** const values = values_;
  for (const Step& step : steps) {
    char* home = registers_ + step.home + static_cast<size_t>(tile) * step.home_pitch;
    char* const first = values[step.args[0]];
    if (step.action == Action::kCompute) {
      if (step.stream != kNone && n == padded) home = AddressOf(step);
      step.compute(home, first, values[step.args[1]], values[step.args[2]], n, AheadOf(step, first));
    } else if (step.action == Action::kLoad) {
      // An operand's stream has the operand's number.
      const auto room = static_cast<size_t>(launch_.limits[step.stream] - AddressOf(step));
      if (step.dense && !step.copies && room >= padded * step.bytes) {
        home = AddressOf(step);
      } else {
        step.move(Dense(home, step.bytes, extent.columns), MemoryOf(step), extent.rows, extent.columns);
      }
    } else if (step.action == Action::kStore) {
      if (first != AddressOf(step) || !step.dense) Write(step, extent);
    } else if (step.action == Action::kAccumulate) {
      const Partials terms{first, reinterpret_cast<int32_t*>(values[step.args[1]])};
      if (tiling_.across) {
        accumulators_[step.number].AddLanes(terms, n, AheadOf(step, first));
      } else {
        accumulators_[step.number].AddRows(terms, extent.rows, extent.columns, AheadOf(step, first));
      }
    } else {
      RunRare(step, home, extent);
    }
    values[step.value] = home;
  }
}

void Frame::Write(const Step& store, Extent extent) {
  char* const from = values_[store.args[0]];
  if (store.line == kNone) {
    return store.move(MemoryOf(store), Dense(from, store.bytes, extent.columns), extent.rows, extent.columns);
  }
  if (store.dense) extent = {1, extent.rows * extent.columns};
  const size_t row_bytes = extent.columns * store.bytes;
  for (size_t row = 0; row < extent.rows; row++) {
    lines_[store.line].Write(*schedule_.primitives, AddressOf(store) + static_cast<ptrdiff_t>(row) * store.row_stride,
                             from + row * row_bytes, row_bytes, AheadOf(store, from) + row * row_bytes);
  }
}

// A step's first argument, as it is seen from a level that may be higher than its own.
Strided Frame::Spread(const Step& step, size_t bytes, Level level, Extent extent) const {
  char* const at = values_[step.args[0]];
  const auto unit = static_cast<ptrdiff_t>(bytes);
  if (step.source_level == Level::kConstant) return {at, 0, 0};
  if (step.source_level == level) return Dense(at, bytes, extent.columns);
  return tiling_.across ? Strided{at, 0, unit} : Strided{at, unit, 0};
}

void Frame::RunRare(const Step& step, char* home, Extent extent) {
  const size_t n = extent.rows * extent.columns;
  const auto indexed = [&] {
    return IndexedTile{MemoryOf(step), Spread(step, sizeof(int64_t), step.level, extent), step.number, extent.rows,
                       extent.columns};
  };
  switch (step.action) {
    case Action::kLiteral:
      std::memcpy(home, &step.number, sizeof step.number);
      break;
    case Action::kScalar:
      std::memcpy(home, &launch_.scalars[step.number], sizeof(uint64_t));
      break;
    case Action::kPosition:
      schedule_.primitives->count(home, step.bytes, positions_[step.stream], step.row_stride, step.column_stride,
                                  extent.rows, extent.columns);
      break;
    case Action::kPhilox: {
      const char* arguments[6];
      for (size_t i = 0; i < 6; i++) arguments[i] = values_[step.args[i]];
      schedule_.primitives->philox(home, arguments, static_cast<int>(step.number), n);
      break;
    }
    case Action::kExpand: {
      const Extent whole = TileExtent();
      step.move(Dense(home, step.bytes, whole.columns), Spread(step, step.bytes, Level::kElement, whole), whole.rows,
                whole.columns);
      break;
    }
    case Action::kCheckIndex:
      if (!CheckIndices(home, step.bytes, values_[step.args[0]], step.number, n)) launch_.index_failed = true;
      break;
    case Action::kGather:
      Gather(home, step.bytes, indexed(), step.move);
      break;
    case Action::kScatter:
      Scatter(values_[step.args[1]], schedule_.scatter_type, schedule_.combine, indexed());
      break;
    case Action::kReduced: {
      const Partials results = accumulators_[step.number].Finish(n);
      const bool places = schedule_.reductions[step.number].places;
      std::memcpy(home, places ? static_cast<void*>(results.places) : results.values, n * step.bytes);
      break;
    }
    default:
      break;
  }
}

}  // namespace custos
