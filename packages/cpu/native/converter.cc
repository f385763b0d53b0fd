#include "converter.h"

#include <algorithm>
#include <cstring>

namespace custos {
namespace {

constexpr int64_t kValueBytes = 4;
constexpr auto kWhole = static_cast<int64_t>(kGranule);

Strided From(const Strided& grid, int64_t row, int64_t column) {
  return {grid.at + row * grid.row + column * grid.column, grid.row, grid.column};
}

}  // namespace

Converter::Converter(DType dtype, const Primitives& primitives)
    : bytes_(StoredBytes(dtype)),
      move_stored_(primitives.move(bytes_)),
      move_values_(primitives.move(RegisterBytes(dtype))),
      widen_(primitives.widen(dtype)),
      widen_rows_(IsFloat(dtype) ? primitives.factor(dtype)->pack_along : nullptr),
      pack_(primitives.pack(dtype)) {}

void Converter::Read(Strided to, Strided from, int64_t rows, int64_t columns) const {
  if (!widen_) return move_values_(to, from, rows, columns);
  if (from.row == bytes_ && from.column != bytes_) {
    return Read({to.at, to.column, to.row}, {from.at, from.column, from.row}, columns, rows);
  }
  if (widen_rows_ && from.column == bytes_ && to.column == kValueBytes) return widen_rows_(to, from, rows, columns);
  // Pieces are gathered, widened and spread.
  constexpr int64_t kPiece = 1024;
  alignas(kCacheLine) char stored[kPiece * 2], values[kPiece * kValueBytes];
  const int64_t most_columns = std::min(columns, kPiece / std::min(rows, kWhole));
  const int64_t most_rows = kPiece / most_columns;
  for (int64_t row = 0; row < rows; row += most_rows) {
    for (int64_t column = 0; column < columns; column += most_columns) {
      const int64_t height = std::min(most_rows, rows - row), width = std::min(most_columns, columns - column);
      move_stored_({stored, width * bytes_, bytes_}, From(from, row, column), height, width);
      widen_(values, stored, nullptr, nullptr, height * width, reinterpret_cast<uintptr_t>(stored));
      move_values_(From(to, row, column), {values, width * kValueBytes, kValueBytes}, height, width);
    }
  }
}

// The primitive works in whole granules, so the rest goes by way of a copy.
void Converter::Write(char* to, const float* from, int64_t count) const {
  const auto pack = [&](char* out, const float* in, int64_t n) {
    pack_(out, reinterpret_cast<const char*>(in), nullptr, nullptr, n, reinterpret_cast<uintptr_t>(in));
  };
  if (!pack_) return static_cast<void>(std::memcpy(to, from, count * bytes_));
  const int64_t whole = count / kWhole * kWhole;
  pack(to, from, whole);
  if (whole == count) return;
  float rest[kWhole] = {};
  char packed[sizeof rest];
  std::copy(from + whole, from + count, rest);
  pack(packed, rest, kWhole);
  std::memcpy(to + whole * bytes_, packed, (count - whole) * bytes_);
}

}  // namespace custos
