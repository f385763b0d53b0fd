// Copies between operands and the 32-bit or 64-bit values that kernels compute in. They touch exactly the elements
// named.
#pragma once

#include "kernel.h"
#include "simd/primitives.h"

namespace custos {

class Converter {
 public:
  Converter(DType dtype, const Primitives& primitives);

  int64_t bytes() const { return bytes_; }
  // With any strides on both sides.
  void Read(Strided to, Strided from, int64_t rows, int64_t columns) const;
  // Of contiguous elements.
  void Write(char* to, const float* from, int64_t count) const;

 private:
  int64_t bytes_;
  Move move_stored_;
  Move move_values_;
  // Null where memory holds the values as they are.
  Elementwise widen_;
  Move widen_rows_;
  Elementwise pack_;
};

}  // namespace custos
