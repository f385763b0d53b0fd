// The innermost loop of a convolution: a product whose inner axis is a list of places.
#pragma once

#include <cstddef>

namespace custos {

// Where one term's factors lie, in bytes from `a` and `b`.
struct ConvTerm {
  ptrdiff_t a;
  ptrdiff_t b;
};

// C (rows × columns) = or += Σ A × B over the terms, in their order. B and C are read and written in whole vectors.
struct ConvProduct {
  const char* a;
  ptrdiff_t a_row;
  const char* b;
  char* c;
  ptrdiff_t c_row;
  size_t rows;
  size_t columns;
  const ConvTerm* terms;
  size_t depth;
  bool accumulate;
};

struct ConvPrimitive {
  // A has one element for each row and term.
  void (*outer)(const ConvProduct& product);
  // A has one for each column too.
  void (*lanewise)(const ConvProduct& product);
  size_t rows;
  size_t lanes;
};

}  // namespace custos
