// Products of a few rows with a large B, which is read once from where it lies, at the speed of the memory.
#pragma once

#include "formats.h"

namespace custos::CUSTOS_ISA {
namespace {

constexpr size_t kThinRows = kRegisters == 32 ? 4 : 3;

template <class Format>
constexpr size_t kDotColumns = kLanesOf<WordsOf<Format>> < 4 ? 2 : 4;

// Each sum is a vector until the end. The tile's columns are `apart` from each other. Several tiles may pass over them,
// and share the fetching of what follows: this one begins `ahead` bytes after each, and goes on by `ahead_step`.
template <class Format, size_t Rows = kThinRows>
void DotTile(const ThinBlock& block, size_t row, size_t column, size_t apart, ptrdiff_t ahead, size_t ahead_step) {
  if constexpr (Rows > 1) {
    if (block.rows - row < Rows) return DotTile<Format, Rows - 1>(block, row, column, apart, ahead, ahead_step);
  }
  using V = Vector<typename Format::Sum>;
  using W = WordsOf<Format>;
  constexpr size_t kColumns = kDotColumns<Format>;
  constexpr size_t kStep = kLanesOf<W> * Format::kPerWord;
  const char* b[kColumns];
#pragma GCC unroll 4
  for (size_t i = 0; i < kColumns; i++) b[i] = block.b + Least(column + i * apart, block.columns - 1) * block.b_pitch;
  const ptrdiff_t a_row = block.a_row;
  const char* a = block.a + row * a_row;
  V sums[Rows][kColumns] = {};
  size_t done = 0;
  const auto add = [&](size_t count) __attribute__((always_inline)) {
    W a_column[Rows];
#pragma GCC unroll 4
    for (size_t r = 0; r < Rows; r++) a_column[r] = Load<W>(a + r * a_row);
#pragma GCC unroll 4
    for (size_t i = 0; i < kColumns; i++) {
      Prefetch(reinterpret_cast<uintptr_t>(b[i]) + ahead);
      const W words = InRegister(LoadAlong<Format>(b[i] + done * sizeof(typename Format::Stored), count));
#pragma GCC unroll 4
      for (size_t r = 0; r < Rows; r++) sums[r][i] = Format::Add(a_column[r], words, sums[r][i]);
    }
  };
  for (const size_t whole = block.depth / kStep * kStep; done < whole; done += kStep, a += sizeof(W)) {
    add(kAll);
    ahead += ahead_step;
  }
  if (done < block.depth) add(block.depth - done);
  LaneOf<V> totals[Rows][kLanesOf<V>];
#pragma GCC unroll 4
  for (size_t r = 0; r < Rows; r++) Store(totals[r], FoldSums(sums[r]));
  const ptrdiff_t c_row = block.c_row;
  const bool accumulate = block.accumulate;
  char* c = block.c + row * c_row + column * sizeof(LaneOf<V>);
  for (size_t i = 0, left = block.columns - column; i < kColumns && i * apart < left; i++) {
#pragma GCC unroll 4
    for (size_t r = 0; r < Rows; r++) {
      char* const at = c + r * c_row + i * apart * sizeof(LaneOf<V>);
      Store(at, accumulate ? Load<LaneOf<V>>(at) + totals[r][i] : totals[r][i]);
    }
  }
}

template <class Format>
void ThinAlong(const ThinBlock& block) {
  constexpr size_t kColumns = kDotColumns<Format>;
  constexpr size_t kUnit = sizeof(typename Format::Stored);
  const size_t passes = (block.rows + kThinRows - 1) / kThinRows;
  const size_t bytes = block.depth * kUnit;
  const size_t step = (kLanesOf<WordsOf<Format>> * Format::kPerWord * kUnit + passes - 1) / passes;
  const bool is_one_run = passes == 1 && block.b_pitch == static_cast<ptrdiff_t>(bytes);
  const ptrdiff_t ahead = is_one_run ? kStreamLead : (kStreamLead + bytes - 1) / bytes * block.b_pitch;
  const size_t share = bytes / passes;
  const size_t apart = (block.columns + kColumns - 1) / kColumns;
  for (size_t column = 0; column < apart; column++) {
    for (size_t pass = 0; pass < passes; pass++) {
      DotTile<Format>(block, pass * kThinRows, column, apart, ahead + pass * share, step);
    }
  }
}

// Adds rows of B that are `apart` from each other to a tile of C. A ragged tile is one vector wide.
template <class Format, size_t Vectors, size_t Rows = kThinRows>
void SweepTile(const ThinBlock& block, size_t row, size_t column, size_t first, size_t apart, ptrdiff_t ahead) {
  if constexpr (Rows > 1) {
    if (block.rows - row < Rows) return SweepTile<Format, Vectors, Rows - 1>(block, row, column, first, apart, ahead);
  }
  using V = Vector<typename Format::Sum>;
  using W = WordsOf<Format>;
  constexpr size_t kStoredBytes = kLanesOf<W> * sizeof(typename Format::Stored);
  const size_t count = Vectors == 1 ? block.columns - column : kAll;
  const ptrdiff_t pitch = block.b_pitch;
  const size_t end = block.depth;
  const ptrdiff_t a_row = block.a_row;
  const char* a = block.a + row * a_row + first / Format::kPerWord * sizeof(LaneOf<W>);
  const char* b = block.b + first * pitch + column * sizeof(typename Format::Stored);
  V sums[Rows][Vectors] = {};
  for (size_t k = first; k < end; k += apart, a += apart / Format::kPerWord * sizeof(LaneOf<W>), b += apart * pitch) {
    W b_row[Vectors];
#pragma GCC unroll 4
    for (size_t i = 0; i < Vectors; i++) {
      b_row[i] = LoadAcross<Format>(b + i * kStoredBytes, pitch, k + 1 < end, count);
      if (i * kStoredBytes % kCacheLine != 0) continue;
      Prefetch(reinterpret_cast<uintptr_t>(b) + ahead + i * kStoredBytes);
      if (Format::kPerWord == 2) Prefetch(reinterpret_cast<uintptr_t>(b) + ahead + pitch + i * kStoredBytes);
    }
#pragma GCC unroll 4
    for (size_t r = 0; r < Rows; r++) {
      const W factor = Splat<W>(Load<LaneOf<W>>(a + r * a_row));
#pragma GCC unroll 4
      for (size_t i = 0; i < Vectors; i++) sums[r][i] = Format::Add(factor, b_row[i], sums[r][i]);
    }
  }
  const bool accumulate = block.accumulate || first > 0;
  const ptrdiff_t c_row = block.c_row;
  char* const c = block.c + row * c_row + column * sizeof(LaneOf<V>);
#pragma GCC unroll 4
  for (size_t r = 0; r < Rows; r++) {
#pragma GCC unroll 4
    for (size_t i = 0; i < Vectors; i++) {
      char* const at = c + r * c_row + i * sizeof(V);
      StoreFirst(at, accumulate ? LoadFirst<V>(at, count) + sums[r][i] : sums[r][i], count);
    }
  }
}

// Sweeps along a few distant rows of B at a time, which the memory sees as that many streams.
template <class Format>
void ThinAcross(const ThinBlock& block) {
  constexpr size_t kVectors = kRegisters / 8;
  constexpr size_t kWidth = kLanesOf<WordsOf<Format>>;
  constexpr size_t kUnit = sizeof(typename Format::Stored);
  // More rows of A make the updates of C dearer.
  const size_t together = block.rows > kThinRows ? 32 : (block.rows == 1 ? 4 : 8) * Format::kPerWord;
  const size_t apart = (block.depth + together - 1) / together * Format::kPerWord;
  const size_t bytes = block.columns * kUnit;
  const size_t lead = Least(kStreamLead, bytes);
  for (size_t first = 0; first < apart; first += Format::kPerWord) {
    for (size_t column = 0; column < block.columns;) {
      const bool whole = column + kVectors * kWidth <= block.columns;
      const ptrdiff_t ahead = column * kUnit + lead < bytes ? lead : lead + Format::kPerWord * block.b_pitch - bytes;
      for (size_t row = 0; row < block.rows; row += kThinRows) {
        (whole ? SweepTile<Format, kVectors> : SweepTile<Format, 1>)(block, row, column, first, apart, ahead);
      }
      column += whole ? kVectors * kWidth : kWidth;
    }
  }
}

}  // namespace
}  // namespace custos::CUSTOS_ISA
