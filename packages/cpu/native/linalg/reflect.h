// Reflections I − v × vᵀ. Vectors are rows here, so a matrix that is to be factorised comes transposed.
#pragma once

#include <cmath>
#include <utility>

#include "team.h"

namespace custos::linalg {

constexpr int64_t kReflectionPanel = 48;

// Makes `x` the v that takes it to a multiple of the first axis, and gives that multiple.
template <class T>
T MakeReflection(const LinalgPrimitives<T>& simd, T* x, int64_t n) {
  const T head = x[0], squares = simd.dot(x + 1, x + 1, n - 1);
  if (!(squares > kNegligible<T> * kNegligible<T>)) return std::fill_n(x, n, T{0}), head;
  const T norm = std::sqrt(head * head + squares), beyond = head < 0 ? -norm : norm;
  x[0] += beyond;
  simd.divide(x, std::sqrt(beyond * x[0]), n);
  return -beyond;
}

template <class T>
class Reflector {
 public:
  // For at most `count` reflections of this length, and `rows` to reflect.
  Reflector(Carver& carver, int64_t count, int64_t length, int64_t rows)
      : width_(std::min(count, kReflectionPanel)),
        products_(TakeGrid<T>(carver, width_, width_)),
        solved_(TakeGrid<T>(carver, width_, length)),
        weights_(TakeGrid<T>(carver, rows, width_)) {}

  // Makes the first rows of `a` reflections, each with zeros before it. Row j of `r` gets row j of the triangle R.
  void Factor(const Team<T>& team, const Grid<T>& a, const Grid<T>& r) const {
    const int64_t count = r.rows;
    for (int64_t j = 0; j < count; j += width_) {
      const int64_t width = std::min(width_, count - j);
      const Grid<T> panel = a.Part(j, j, width, a.columns - j), rest = a.From(j + width, j);
      FactorPanel(team, panel, r.From(j, j));
      Apply(team, panel, rest, Triangle::kUnitUpper);
      team.Copy(r.Part(j, j + width, width, rest.rows), rest.Transposed());
    }
  }

  // Makes `basis` the first rows of Qᵀ, where Q is the product of the reflections. Reflection j begins at column j.
  void Expand(const Team<T>& team, const Grid<T>& reflections, const Grid<T>& basis) const {
    Fill(basis, T{0}, T{1});
    if (reflections.rows == 0) return;
    for (int64_t j = (reflections.rows - 1) / width_ * width_; j >= 0; j -= width_) {
      const Grid<T> panel = reflections.Part(j, j, std::min(width_, reflections.rows - j), reflections.columns - j);
      Apply(team, panel, basis.From(j, j), Triangle::kUnitLower);
    }
  }

 private:
  void FactorPanel(const Team<T>& team, const Grid<T>& panel, const Grid<T>& r) const {
    for (int64_t j = 0; j < panel.rows; j++) {
      T* const row = panel.Row(j);
      for (int64_t t = 0; t < j; t++) {
        const T* const v = &panel(t, t);
        team.simd.add_scaled(row + t, -team.simd.dot(v, row + t, panel.columns - t), v, panel.columns - t);
        r(t, j) = std::exchange(row[t], T{0});
      }
      r(j, j) = MakeReflection(team.simd, row + j, panel.columns - j);
    }
  }

  // The weights of a panel's reflections solve a triangle of their products: the upper in their order, else the lower.
  void Apply(const Team<T>& team, const Grid<T>& v, const Grid<T>& x, Triangle order) const {
    if (x.rows == 0) return;
    const Grid<T> products = products_.Part(0, 0, v.rows, v.rows), solved = solved_.Part(0, 0, v.rows, v.columns);
    const Grid<T> weights = weights_.Part(0, 0, x.rows, v.rows);
    team.Multiply(products, v, v.Transposed(), Update::kSet);
    team.Copy(solved, v);
    team.Solve(products, solved, order);
    team.Multiply(weights, x, v.Transposed(), Update::kSet);
    team.Multiply(x, weights, solved, Update::kSubtract);
  }

  int64_t width_;
  Grid<T> products_, solved_, weights_;
};

}  // namespace custos::linalg
