// The inner loops of the factorisations. They touch exactly the elements named, and strides count elements.
#pragma once

#include <cstddef>
#include <cstdint>

namespace custos {

// In the order of ROUTINES in core's ir/kinds/factorize.ts, which says what each gives.
enum class Routine : uint8_t { kCholesky, kLu, kSolve, kSolveLower, kSolveUpper, kQr, kEigh, kSvd, kCount };

// As precisionOf there.
template <class T>
constexpr T kEpsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;
template <class T>
constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-50 : 0x1p-480;

// The longest side of a matrix that lies in one lane of the vectors.
constexpr int kSmallSide = 8;

// As many small matrices as a vector has lanes. Each operand is a vector for each element, row by row.
struct SmallMatrices {
  Routine routine;
  int m, n, k;
  char* operands[3];
};

// Takes rows x and y to (cosine × x + sine × y, cosine × y − sine × x).
template <class T>
struct Rotation {
  T cosine, sine;
};

// One row of a symmetric matrix takes the update of one step, and gives its part of the next step's product.
template <class T>
struct SymmetricStep {
  const T* v;
  const T* w;
  const T* next;
  T* product;
};

template <class T>
struct LinalgPrimitives {
  size_t lanes;
  T (*dot)(const T* x, const T* y, size_t n);
  // y += factor × x.
  void (*add_scaled)(T* y, T factor, const T* x, size_t n);
  void (*divide)(T* y, T divisor, size_t n);
  void (*negate)(T* y, size_t n);
  // The first place of the greatest magnitude. NaN is never the greatest.
  size_t (*largest)(const T* x, size_t n);
  // For elements [i, n) of row i: row −= v[i] × w + w[i] × v. Then product += that row and its mirror image × next.
  void (*symmetric_row)(T* row, const SymmetricStep<T>& step, size_t i, size_t n);
  // x = t⁻¹ × x, for a lower triangle of few rows.
  void (*substitute)(const T* t, ptrdiff_t t_row, ptrdiff_t t_column, T* x, ptrdiff_t pitch, size_t rows,
                     size_t columns, bool unit);
  // Rotates rows 0 and 1, then 1 and 2, and so on. The rows are contiguous, and have `strip` elements.
  void (*rotate)(T* rows, const Rotation<T>* rotations, size_t count);
  size_t strip;
  void (*small)(const SmallMatrices& matrices);
};

struct Linalg {
  LinalgPrimitives<float> f32;
  LinalgPrimitives<double> f64;
};

}  // namespace custos
