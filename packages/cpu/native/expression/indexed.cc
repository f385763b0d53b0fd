#include "indexed.h"

#include <cstring>
#include <limits>

namespace custos {
namespace {

template <class T>
T& At(const Strided& grid, size_t row, size_t column, int64_t further = 0) {
  const ptrdiff_t offset = static_cast<ptrdiff_t>(row) * grid.row + static_cast<ptrdiff_t>(column) * grid.column;
  return *reinterpret_cast<T*>(grid.at + (offset + further));
}

template <class T>
bool CheckAs(T* out, const int64_t* indices, int64_t extent, size_t n) {
  const auto last = static_cast<uint64_t>(std::min<int64_t>(extent - 1, std::numeric_limits<T>::max()));
  bool all_valid = true;
  for (size_t i = 0; i < n; i++) {
    const int64_t index = indices[i] + (indices[i] < 0 ? extent : 0);
    const bool valid = static_cast<uint64_t>(index) <= last;
    out[i] = valid ? static_cast<T>(index) : -1;
    all_valid &= valid;
  }
  return all_valid;
}

template <class T>
void GatherAs(T* out, const IndexedTile tile, Move move) {
  const bool whole_rows = tile.indices.column == 0 && tile.columns >= 8;
  for (size_t row = 0; row < tile.rows; row++, out += tile.columns) {
    if (whole_rows && At<int64_t>(tile.indices, row, 0) >= 0) {
      char* from = &At<char>(tile.memory, row, 0, At<int64_t>(tile.indices, row, 0) * tile.stride);
      move({reinterpret_cast<char*>(out), 0, sizeof(T)}, {from, 0, tile.memory.column}, 1, tile.columns);
      continue;
    }
    for (size_t column = 0; column < tile.columns; column++) {
      const int64_t index = At<int64_t>(tile.indices, row, column);
      out[column] = index < 0 ? 0 : At<T>(tile.memory, row, column, index * tile.stride);
    }
  }
}

template <class T, class Combiner>
void ScatterAs(const char* bytes, const IndexedTile tile, Combiner combine) {
  const T* values = reinterpret_cast<const T*>(bytes);
  const bool whole_rows = tile.indices.column == 0 && tile.memory.column == sizeof(T);
  for (size_t row = 0; row < tile.rows; row++, values += tile.columns) {
    if (whole_rows && At<int64_t>(tile.indices, row, 0) >= 0) {
      T* to = &At<T>(tile.memory, row, 0, At<int64_t>(tile.indices, row, 0) * tile.stride);
      for (size_t column = 0; column < tile.columns; column++) combine(to[column], values[column]);
      continue;
    }
    for (size_t column = 0; column < tile.columns; column++) {
      const int64_t index = At<int64_t>(tile.indices, row, column);
      if (index >= 0) combine(At<T>(tile.memory, row, column, index * tile.stride), values[column]);
    }
  }
}

// As core's `wrapMark`.
uint32_t WrapMark(uintptr_t element) {
  const uint32_t spread = static_cast<uint32_t>(element) * 0x9e3779b1u << 1;
  return ((spread ^ spread >> 15) | 1) * 0x85ebca6bu;
}

template <class T>
uint32_t AddCheckedAs(const char* values, const IndexedTile& tile) {
  uint32_t marks = 0;
  ScatterAs<T>(values, tile, [&](T& target, T value) {
    T sum;
    if (__builtin_expect(__builtin_add_overflow(target, value, &sum), 0)) {
      const uint32_t mark = WrapMark(reinterpret_cast<uintptr_t>(&target) / sizeof(T));
      marks += value > 0 ? mark : -mark;
    }
    target = sum;
  });
  return marks;
}

// Calls `function` with a zero of the unsigned type that has this size.
template <class Function>
void WithUnsigned(size_t bytes, Function function) {
  if (bytes == 1) return function(uint8_t{});
  if (bytes == 2) return function(uint16_t{});
  if (bytes == 4) return function(uint32_t{});
  function(uint64_t{});
}

}  // namespace

bool CheckIndices(char* out, size_t bytes, const char* indices, int64_t extent, size_t n) {
  const auto* wide = reinterpret_cast<const int64_t*>(indices);
  if (bytes == sizeof(int32_t)) return CheckAs(reinterpret_cast<int32_t*>(out), wide, extent, n);
  return CheckAs(reinterpret_cast<int64_t*>(out), wide, extent, n);
}

void Gather(char* out, size_t bytes, const IndexedTile& tile, Move move) {
  WithUnsigned(bytes, [&](auto zero) { GatherAs(reinterpret_cast<decltype(zero)*>(out), tile, move); });
}

void Scatter(const char* values, DType dtype, Combine combine, const IndexedTile& tile) {
  const auto add = [](auto& target, auto value) { target += value; };
  if (combine == Combine::kSet) {
    return WithUnsigned(StoredBytes(dtype), [&](auto zero) {
      ScatterAs<decltype(zero)>(values, tile, [](auto& target, auto value) { target = value; });
    });
  }
  if (combine == Combine::kMax) {
    return ScatterAs<int32_t>(values, tile, [](int32_t& target, int32_t value) { target = std::max(target, value); });
  }
  if (dtype == DType::kF32) return ScatterAs<float>(values, tile, add);
  if (dtype == DType::kF64) return ScatterAs<double>(values, tile, add);
  if (StoredBytes(dtype) == sizeof(uint32_t)) return ScatterAs<uint32_t>(values, tile, add);
  ScatterAs<uint64_t>(values, tile, add);
}

uint32_t AddChecked(const char* values, DType dtype, const IndexedTile& tile) {
  if (dtype == DType::kI32) return AddCheckedAs<int32_t>(values, tile);
  if (dtype == DType::kU32) return AddCheckedAs<uint32_t>(values, tile);
  return dtype == DType::kI64 ? AddCheckedAs<int64_t>(values, tile) : AddCheckedAs<uint64_t>(values, tile);
}

}  // namespace custos
