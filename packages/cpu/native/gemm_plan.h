// How a matrix product is cut into blocks, each of which a thread works by itself.
#pragma once

#include "multiplier.h"

namespace custos {

// Strides in bytes.
struct Matrix {
  size_t operand;
  DType dtype;
  ptrdiff_t batch;
  ptrdiff_t row;
  ptrdiff_t column;

  Strided At(const Launch& launch, int64_t matrix, int64_t i, int64_t j) const {
    return {launch.operands[operand] + matrix * batch + i * row + j * column, row, column};
  }
};

Matrix MatrixOf(const Kernel& kernel, size_t place);

// All that settles the order of a sum depends on the kernel alone, and not on the threads.
struct GemmPlan {
  GemmPlan(const Kernel& kernel, const Multiplier& multiplier, const ThreadPool& pool);

  int64_t blocks() const { return batch * splits * row_parts * column_parts; }

  // A product with few columns is worked as its transpose, which has few rows. All below is then of that.
  bool turned = false;
  int64_t batch, m, n, k;
  Matrix a, b, c;
  // Of a word and of a sum.
  int64_t bytes;
  // For few rows, what reads B where it lies. Otherwise null, and B is packed.
  void (*thin)(const ThinBlock& block) = nullptr;
  ptrdiff_t b_pitch = 0;

  // A small C with a long inner axis is also cut along that axis, and the parts meet in the scratch memory.
  int64_t splits = 1;
  // What that axis is cut at multiples of.
  int64_t split_unit = 1;
  int64_t row_parts = 1;
  int64_t column_parts = 1;
  // The most elements of the inner axis that are worked at a time, and the most columns.
  int64_t depth = 0;
  int64_t block_columns = 0;
  int64_t tasks = 1;

 private:
  void ChooseThin(const Multiplier& multiplier);
  void CutThin(const Multiplier& multiplier, const ThreadPool& pool);
  void CutPacked(const Kernel& kernel, const Multiplier& multiplier, const ThreadPool& pool);
  void SetDepth(int64_t most, int64_t unit);

  // A guess at the epilogue's work.
  double finishing_;
};

}  // namespace custos
