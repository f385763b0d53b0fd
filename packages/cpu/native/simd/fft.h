// The vector loops of Fourier transforms. Each lane holds a sequence of its own, so no butterfly crosses lanes.
#pragma once

#include <cstddef>

namespace custos {

// The largest prime that a stage takes.
constexpr size_t kMostRadix = 97;

// Up to a vector's worth of complex sequences. Either they lie side by side, and `pitch` bytes lead to each one's next
// element; or each lies in a row, and `pitch` leads to the next sequence.
struct FftSequences {
  char* at;
  ptrdiff_t pitch;
  size_t length;
  size_t count;
  bool side_by_side;
  // Unless it is null: memory that will be needed next, of which as much is prefetched as is moved.
  const char* ahead;
};

// A block has a vector of real parts and one of imaginary parts for each element. Other arrays are plain complex ones.
struct FftPrimitive {
  size_t lanes;
  void (*load)(char* block, const FftSequences& from, bool conjugate);
  // Multiplies by the block `factors` or, if that is null, by a scale for each part.
  void (*store)(const FftSequences& to, const char* block, const char* factors, double real, double imaginary);
  // Stockham's forward stage, from [radix, rest, stride] to [rest, radix, stride]. `roots` has the radix's own roots of
  // unity, and then radix − 1 twiddles for each of the rest.
  void (*stage)(char* to, const char* from, size_t radix, size_t rest, size_t stride, const char* roots);
  void (*multiply)(char* to, const char* a, const char* b, size_t count);
  // Between the transform of a real row's `half` pairs and its own, of one more element: each element is mixed with its
  // mirror image's conjugate, by these weights. The way back gives half the values.
  void (*mix)(char* to, const char* from, const char* weights, size_t half, bool back);
};

}  // namespace custos
