// All that a product needs of one format.
#pragma once

#include "gemm_tile.h"
#include "thin_gemm.h"

namespace custos::CUSTOS_ISA {
namespace {

template <class Format, bool Along>
void Pack(const Strided& to, const Strided& from, size_t rows, size_t columns) {
  using W = WordsOf<Format>;
  constexpr size_t kRowsInWord = Along ? 1 : Format::kPerWord;
  constexpr size_t kColumnsInWord = Along ? Format::kPerWord : 1;
  constexpr size_t kStep = kLanesOf<W> * kColumnsInWord;
  constexpr ptrdiff_t kRowsAhead = 16;
  const ptrdiff_t pitch = from.row;
  for (size_t row = 0; row < rows; row += kRowsInWord) {
    const char* in = from.at + static_cast<ptrdiff_t>(row) * pitch;
    char* out = to.at + static_cast<ptrdiff_t>(row / kRowsInWord) * to.row;
    const auto load = [&](size_t count) __attribute__((always_inline)) {
      Prefetch(reinterpret_cast<uintptr_t>(in) + kRowsAhead * pitch);
      if (kRowsInWord == 2) Prefetch(reinterpret_cast<uintptr_t>(in) + (kRowsAhead + 1) * pitch);
      return Along ? LoadAlong<Format>(in, count) : LoadAcross<Format>(in, pitch, row + 1 < rows, count);
    };
    size_t left = columns;
    for (; left >= kStep; left -= kStep, in += kStep * sizeof(typename Format::Stored), out += sizeof(W)) {
      Store(out, load(kAll));
    }
    if (left > 0) StoreFirst(out, load(left), (left + kColumnsInWord - 1) / kColumnsInWord);
  }
}

template <class Format>
constexpr Factor MakeFactor() {
  using Word = typename Format::Word;
  using Packed = std::conditional_t<Format::kPerWord == 1, Plain<Word>, Format>;
  const GemmPrimitive gemm{Multiply<Packed>, kMaxRows, kMaxVectors * kLanes<Word>, kLanes<Word>};
  Factor factor{Format::kPerWord, nullptr, nullptr, ThinAlong<Format>, ThinAcross<Format>, gemm};
  if constexpr (!std::is_same_v<Format, Plain<Word>>) {
    factor.pack_along = Pack<Format, true>;
    factor.pack_across = Pack<Format, Format::kPerWord == 1>;
  }
  return factor;
}

}  // namespace
}  // namespace custos::CUSTOS_ISA
