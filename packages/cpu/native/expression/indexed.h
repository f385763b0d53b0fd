// The steps that follow indices: checking them, gathering and scattering.
#pragma once

#include "schedule.h"

namespace custos {

// A tile of memory, each element of which is moved by its index × `stride` bytes. An index is an i64, and -1 for none.
struct IndexedTile {
  Strided memory;
  Strided indices;
  int64_t stride;
  size_t rows;
  size_t columns;
};

// From i64 indices to those of `bytes` bytes. Says whether all were in range.
bool CheckIndices(char* out, size_t bytes, const char* indices, int64_t extent, size_t n);
void Gather(char* out, size_t bytes, const IndexedTile& tile, Move move);
void Scatter(const char* values, DType dtype, Combine combine, const IndexedTile& tile);
// Adds integers, and gives the sum of the marks of the additions that wrapped.
uint32_t AddChecked(const char* values, DType dtype, const IndexedTile& tile);

}  // namespace custos
