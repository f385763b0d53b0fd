// One thread's place in a running expression kernel, and the interpreter of its steps.
#pragma once

#include "accumulator.h"
#include "line_writer.h"
#include "schedule.h"

namespace custos {

class Frame {
 public:
  static size_t WorkspaceBytes(const Schedule& schedule);

  // Starts at the first tile, with the constants computed.
  Frame(const Schedule& schedule, Launch& launch, char* workspace);
  // Ends the streaming stores.
  ~Frame();

  // Tiles are numbered in row-major order among the axes [first, end). After the last comes the first.
  void Seek(size_t first, size_t end, int64_t tile);
  void Advance(size_t first, size_t end);
  // Instead of those, in a map of two axes that has no position nodes: a tile that begins anywhere.
  void Place(Range rows, Range columns);

  // `tile` is the tile's number within its row.
  void RunElements(const Section& steps, int64_t tile);
  void RunRows(const Section& steps);

  size_t kept() const { return kept_; }
  Accumulator& accumulator(size_t reduction) { return accumulators_[reduction]; }

 private:
  struct Extent {
    size_t rows;
    size_t columns;
  };

  void MoveAlong(size_t axis, int64_t tile);
  // As registers hold the tile.
  Extent RegisterExtent() const {
    return tiling_.gapped_pitch ? Extent{1, (kept_ - 1) * tiling_.gapped_pitch + run_} : TileExtent();
  }
  Extent TileExtent() const { return tiling_.across ? Extent{run_, kept_} : Extent{kept_, run_}; }
  void Run(const Section& steps, Extent extent, int64_t tile);
  void RunRare(const Step& step, char* home, Extent extent);
  void RunChain(const Step& step, char* home, size_t n);
  void Accumulate(const Step& step, Extent extent);
  void Write(const Step& store);
  bool Weave(const Step& store, const Step& next);
  Strided Spread(const Step& step, size_t bytes, Level level, Extent extent) const;
  Strided MemoryOf(const Step& step) const { return {AddressOf(step), step.row_stride, step.column_stride}; }
  char* AddressOf(const Step& step) const { return reinterpret_cast<char*>(positions_[step.stream]); }
  // An operand's stream has the operand's number.
  int64_t RoomAfter(int stream) const { return launch_.limits[stream] - reinterpret_cast<char*>(positions_[stream]); }
  uintptr_t AheadOf(const Ahead& ahead, const char* otherwise) const {
    if (ahead.stream == kNone || RoomAfter(ahead.stream) < ahead.reach) return reinterpret_cast<uintptr_t>(otherwise);
    return positions_[ahead.stream] + ahead.distance;
  }

  const Schedule& schedule_;
  const Tiling& tiling_;
  Launch& launch_;
  // These lie in the workspace. values_[kNone] exists, and is null.
  char* registers_;
  char** values_;
  uint64_t* positions_;
  Accumulator* accumulators_;
  LineWriter* lines_;
  // The present tile, and its extents.
  int64_t tile_[kMaxRank + 1];
  size_t kept_;
  size_t run_;
};

}  // namespace custos
