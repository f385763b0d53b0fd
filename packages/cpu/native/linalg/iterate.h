// The implicit QR iterations on a tridiagonal or bidiagonal matrix, with diagonal `d` and the band `e` above it. They
// work in double, and only report the rotations that the vectors need.
#pragma once

#include <cstdint>

namespace custos::linalg {

class Rotations {
 public:
  // The next rotations are of rows `first` and `first + 1`, then of the pair after that, and so on.
  virtual void Begin(int64_t first, int64_t count) = 0;
  virtual void Add(double cosine, double sine) = 0;

 protected:
  ~Rotations() = default;
};

// Each leaves the values in `d`, or gives false after 30 sweeps for each. `epsilon` is that of the matrix's dtype.
bool DiagonalizeSymmetric(double* d, double* e, int64_t n, double epsilon, Rotations& rotations);
// The rotations are those from the right.
bool DiagonalizeBidiagonal(double* d, double* e, int64_t n, double epsilon, Rotations& rotations);

}  // namespace custos::linalg
