#include "converter.h"

#include <algorithm>
#include <cstring>

namespace custos {
namespace {

constexpr int64_t kValueBytes = 4;
constexpr auto kWhole = static_cast<int64_t>(kGranule);

// The primitives work in whole granules. So the last overlaps the one before, and a shorter run goes by way of a copy.
void ConvertExactly(Elementwise convert, char* to, int64_t to_bytes, const char* from, int64_t from_bytes,
                    int64_t count) {
  const auto run = [&](char* out, const char* in, int64_t n) {
    convert(out, in, nullptr, nullptr, n, reinterpret_cast<uintptr_t>(in));
  };
  if (count < kWhole) {
    char in[kWhole * kValueBytes] = {}, out[kWhole * kValueBytes];
    std::memcpy(in, from, count * from_bytes);
    run(out, in, kWhole);
    std::memcpy(to, out, count * to_bytes);
    return;
  }
  run(to, from, count / kWhole * kWhole);
  if (count % kWhole != 0) run(to + (count - kWhole) * to_bytes, from + (count - kWhole) * from_bytes, kWhole);
}

Strided From(const Strided& grid, int64_t row, int64_t column) {
  return {grid.at + row * grid.row + column * grid.column, grid.row, grid.column};
}

}  // namespace

Converter::Converter(DType dtype, const Primitives& primitives)
    : bytes_(StoredBytes(dtype)),
      move_stored_(primitives.move(bytes_)),
      move_values_(primitives.move(RegisterBytes(dtype))),
      widen_(primitives.widen(dtype)),
      pack_(primitives.pack(dtype)) {}

void Converter::Read(Strided to, Strided from, int64_t rows, int64_t columns) const {
  if (!widen_) return move_values_(to, from, rows, columns);
  if (from.row == bytes_ && from.column != bytes_) {
    return Read({to.at, to.column, to.row}, {from.at, from.column, from.row}, columns, rows);
  }
  if (from.column == bytes_ && to.column == kValueBytes && columns >= 2 * kWhole) {
    if (from.row == columns * bytes_ && to.row == columns * kValueBytes) return Read(to.at, from.at, rows * columns);
    for (int64_t row = 0; row < rows; row++) Read(From(to, row, 0).at, From(from, row, 0).at, columns);
    return;
  }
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

void Converter::Read(void* to, const char* from, int64_t count) const {
  if (widen_) return ConvertExactly(widen_, static_cast<char*>(to), kValueBytes, from, bytes_, count);
  std::memcpy(to, from, count * bytes_);
}

void Converter::Write(char* to, const float* from, int64_t count) const {
  if (pack_) return ConvertExactly(pack_, to, bytes_, reinterpret_cast<const char*>(from), kValueBytes, count);
  std::memcpy(to, from, count * bytes_);
}

}  // namespace custos
