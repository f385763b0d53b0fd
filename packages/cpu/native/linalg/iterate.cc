#include "iterate.h"

#include <algorithm>
#include <cmath>

namespace custos::linalg {
namespace {

constexpr int64_t kSweepsForEach = 30;

// Takes (x, y) to (length, 0).
struct Givens {
  Givens(double x, double y) {
    const double squares = x * x + y * y;
    length = squares > 0x1p-900 ? std::sqrt(squares) : std::hypot(x, y);
    cosine = length > 0 ? x / length : 1;
    sine = length > 0 ? y / length : 0;
  }

  void Turn(double& x, double& y) const {
    const double before = x;
    x = cosine * before + sine * y;
    y = cosine * y - sine * before;
  }

  double cosine, sine, length;
};

// Calls sweep(first, last, floor) on the lowest block that is still joined, until there is none.
template <class Sweep>
bool Iterate(double* d, double* e, int64_t n, double epsilon, Rotations& rotations, const Sweep& sweep) {
  double norm = 0;
  for (int64_t i = 0; i < n; i++) norm = std::max({norm, std::abs(d[i]), i + 1 < n ? std::abs(e[i]) : 0});
  const double floor = norm * epsilon * 0x1p-20;
  const auto splits = [&](int64_t i) {
    return std::abs(e[i]) <= floor + (std::abs(d[i]) + std::abs(d[i + 1])) * epsilon / 4;
  };
  int64_t sweeps = 0;
  for (int64_t last = n - 1; last > 0;) {
    int64_t first = last;
    while (first > 0 && !splits(first - 1)) first--;
    if (first > 0) e[first - 1] = 0;
    if (first == last) {
      last--;
      continue;
    }
    if (++sweeps > kSweepsForEach * n) return false;
    rotations.Begin(first, last - first);
    sweep(first, last, floor);
  }
  return true;
}

// The eigenvalue of [a, b; b, c] that is nearer to c (Wilkinson).
double NearerEigenvalue(double a, double b, double c) {
  const double gap = (a - c) / 2, divisor = gap + std::copysign(std::hypot(gap, b), gap);
  return divisor == 0 ? c : c - b * (b / divisor);
}

// Without a shift, a zero on the diagonal sinks to the end in one sweep (Demmel and Kahan).
void SweepWithoutShift(double* d, double* e, int64_t first, int64_t last, Rotations& rotations) {
  Givens right(1, 0), left(1, 0);
  for (int64_t i = first; i < last; i++) {
    right = Givens(d[i] * right.cosine, e[i]);
    if (i > first) e[i - 1] = left.sine * right.length;
    left = Givens(left.cosine * right.length, d[i + 1] * right.sine);
    d[i] = left.length;
    rotations.Add(right.cosine, right.sine);
  }
  const double end = d[last] * right.cosine;
  e[last - 1] = end * left.sine;
  d[last] = end * left.cosine;
}

}  // namespace

bool DiagonalizeSymmetric(double* d, double* e, int64_t n, double epsilon, Rotations& rotations) {
  return Iterate(d, e, n, epsilon, rotations, [&](int64_t first, int64_t last, double) {
    double x = d[first] - NearerEigenvalue(d[last - 1], e[last - 1], d[last]), bulge = e[first];
    for (int64_t i = first; i < last; i++) {
      const Givens g(x, bulge);
      if (i > first) e[i - 1] = g.length;
      const double turning = (d[i + 1] - d[i]) * g.sine + 2 * g.cosine * e[i], moved = g.sine * turning;
      d[i] += moved;
      d[i + 1] -= moved;
      x = e[i] = g.cosine * turning - e[i];
      if (i + 1 < last) bulge = g.sine * e[i + 1], e[i + 1] *= g.cosine;
      rotations.Add(g.cosine, g.sine);
    }
  });
}

bool DiagonalizeBidiagonal(double* d, double* e, int64_t n, double epsilon, Rotations& rotations) {
  const bool converged = Iterate(d, e, n, epsilon, rotations, [&](int64_t first, int64_t last, double floor) {
    double* const zero = std::find_if(d + first, d + last + 1, [&](double x) { return std::abs(x) <= floor; });
    if (zero <= d + last) return *zero = 0, SweepWithoutShift(d, e, first, last, rotations);
    // From the last corner of BᵀB.
    const double above = last - 1 > first ? e[last - 2] : 0, before = d[last - 1], band = e[last - 1];
    const double shift =
        NearerEigenvalue(before * before + above * above, before * band, d[last] * d[last] + band * band);
    double x = d[first] * d[first] - shift, bulge = d[first] * e[first];
    for (int64_t i = first; i < last; i++) {
      const Givens right(x, bulge);
      if (i > first) e[i - 1] = right.length;
      right.Turn(d[i], e[i]);
      const Givens left(d[i], right.sine * d[i + 1]);
      d[i] = left.length;
      d[i + 1] *= right.cosine;
      left.Turn(e[i], d[i + 1]);
      x = e[i];
      if (i + 1 < last) bulge = left.sine * e[i + 1], e[i + 1] *= left.cosine;
      rotations.Add(right.cosine, right.sine);
    }
  });
  for (int64_t i = 0; i < n; i++) d[i] = std::abs(d[i]);
  return converged;
}

}  // namespace custos::linalg
