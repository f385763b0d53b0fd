// Eigenvalues and singular values. Reflections leave a band, the QR iteration makes that diagonal, and the vectors are
// the reflections' product, turned by the iteration's rotations.
#pragma once

#include <limits>

#include "iterate.h"
#include "reflect.h"

namespace custos::linalg {

// Collects many sweeps, so that a strip of the vectors takes them all while it is in the cache.
template <class T>
class RotationQueue final : public Rotations {
 public:
  static constexpr int64_t kSweeps = 128;

  // It has room for kSweeps rotations for each row.
  RotationQueue(const Team<T>& team, const Grid<T>& vectors, Rotation<T>* room)
      : team_(team), vectors_(vectors), room_(room) {}

  void Begin(int64_t first, int64_t count) override {
    if (sweeps_ == kSweeps) Flush();
    rows_[sweeps_++] = {first, first + count};
  }

  void Add(double cosine, double sine) override { room_[count_++] = {static_cast<T>(cosine), static_cast<T>(sine)}; }

  void Flush() {
    Range touched{vectors_.rows, 0};
    for (int64_t i = 0; i < sweeps_; i++) {
      touched = {std::min(touched.begin, rows_[i].begin), std::max(touched.end, rows_[i].end + 1)};
    }
    const auto width = static_cast<int64_t>(team_.simd.strip);
    const auto turn = [&](int64_t strip, const Team<T>& one) {
      const int64_t columns = std::min(width, vectors_.columns - strip * width);
      const Grid<T> own = vectors_.Part(touched.begin, strip * width, touched.size(), columns);
      const Grid<T> copy{one.workspace(), own.rows, columns, width, 1};
      if (columns < width) std::fill_n(copy.at, own.rows * width, T{0});
      one.Copy(copy, own);
      const Rotation<T>* next = room_;
      for (int64_t i = 0; i < sweeps_; next += rows_[i++].size()) {
        one.simd.rotate(copy.Row(rows_[i].begin - touched.begin), next, rows_[i].size());
      }
      one.Copy(own, copy);
    };
    if (sweeps_ > 0 && vectors_.rows > 0)
      team_.Share(DivideUp(vectors_.columns, width), 2.0 * count_ * vectors_.columns, turn);
    sweeps_ = count_ = 0;
  }

 private:
  const Team<T>& team_;
  Grid<T> vectors_;
  Rotation<T>* room_;
  Range rows_[kSweeps];
  int64_t sweeps_ = 0, count_ = 0;
};

template <class T>
class Spectrum {
 public:
  Spectrum(Carver& carver, int64_t n, bool with_vectors)
      : n_(n),
        a_(TakeGrid<T>(carver, n, n)),
        sums_(TakeGrid<T>(carver, PartsOf(n), n)),
        spare_(TakeGrid<T>(carver, 2, n)),
        d_(carver.Take<double>(n)),
        e_(carver.Take<double>(n)),
        room_(carver.Take<Rotation<T>>(RotationQueue<T>::kSweeps * n)),
        reflector_(carver, with_vectors ? n : 0, n, with_vectors ? n : 0) {}

  void Find(const Team<T>& team, bool symmetric, const Grid<T>& a, T* values, const Grid<T>& vectors) const {
    team.Copy(a_, a);
    symmetric ? Tridiagonalize(team) : Bidiagonalize(team);
    if (vectors.rows > 0) {
      Fill(vectors.Part(0, 0, 1, n_), T{0}, T{1});
      for (int64_t i = 1; i < n_; i++) vectors(i, 0) = 0;
      for (int64_t i = 0; i < n_; i++) std::fill_n(a_.Row(i), i + 1, T{0});
      reflector_.Expand(team, a_.Part(0, 1, n_ - 1, n_ - 1), vectors.From(1, 1));
    }
    RotationQueue<T> queue(team, vectors, room_);
    const bool converged = (symmetric ? DiagonalizeSymmetric : DiagonalizeBidiagonal)(d_, e_, n_, kEpsilon<T>, queue);
    queue.Flush();
    for (int64_t i = 0; i < n_; i++)
      values[i] = converged ? static_cast<T>(d_[i]) : std::numeric_limits<T>::quiet_NaN();
  }

 private:
  // The rows are dealt to this many parts, each with sums of its own. It depends on the size alone.
  static int64_t PartsOf(int64_t rows) { return rows < 192 ? 1 : rows < 640 ? 2 : rows < 1280 ? 8 : 16; }

  // Calls visit(i, sums) for rows [first, n), and gives the total of the sums' elements [first, n).
  template <class Visit>
  T* SumOverRows(const Team<T>& team, int64_t first, const Visit& visit) const {
    const int64_t length = n_ - first, parts = PartsOf(length);
    team.Share(parts, 2.0 * length * length, [&](int64_t part, const Team<T>&) {
      std::fill_n(sums_.Row(part) + first, length, T{0});
      for (int64_t i = first + (part + parts - first % parts) % parts; i < n_; i += parts) visit(i, sums_.Row(part));
    });
    for (int64_t part = 1; part < parts; part++)
      team.simd.add_scaled(sums_.at + first, 1, sums_.Row(part) + first, length);
    return sums_.at;
  }

  // Of the upper triangle. Row k becomes reflection k. Each step's update is put off to the next step's pass.
  void Tridiagonalize(const Team<T>& team) const {
    const auto& simd = team.simd;
    T* const w = spare_.Row(0);
    std::fill_n(w, n_, T{0});
    for (int64_t k = 0; k < n_; k++) {
      T* const next = a_.Row(k);
      const T* const v = k > 0 ? a_.Row(k - 1) : w;
      const int64_t rest = n_ - k - 1;
      simd.add_scaled(next + k, -v[k], w + k, rest + 1);
      simd.add_scaled(next + k, -w[k], v + k, rest + 1);
      d_[k] = next[k];
      if (rest == 0) return;
      e_[k] = MakeReflection(simd, next + k + 1, rest);
      const T* const product = SumOverRows(team, k + 1, [&](int64_t i, T* sums) {
        simd.symmetric_row(a_.Row(i), {v, w, next, sums}, i, n_);
      });
      std::copy_n(product + k + 1, rest, w + k + 1);
      simd.add_scaled(w + k + 1, -simd.dot(w + k + 1, next + k + 1, rest) / 2, next + k + 1, rest);
    }
  }

  // Row k becomes reflection k from the right. One pass applies both reflections, and multiplies by the next column.
  void Bidiagonalize(const Team<T>& team) const {
    const auto& simd = team.simd;
    T *const u = spare_.Row(0), *const w = spare_.Row(1);
    // The product of the column, below its head, with all that lies beside it.
    const auto add_row = [&](int64_t i, int64_t k, T* sums) {
      u[i] = a_(i, k);
      if (i > k) simd.add_scaled(sums + k + 1, u[i], a_.Row(i) + k + 1, n_ - k - 1);
    };
    const T* product = SumOverRows(team, 0, [&](int64_t i, T* sums) { add_row(i, 0, sums); });
    for (int64_t k = 0; k < n_; k++) {
      const int64_t rest = n_ - k - 1;
      const T head = u[k];
      d_[k] = MakeReflection(simd, u + k, rest + 1);
      if (rest == 0) return;
      T *const v = a_.Row(k) + k + 1, *const along = w + k + 1;
      std::fill_n(along, rest, T{0});
      if (u[k] != 0) simd.add_scaled(along, u[k] / (head - static_cast<T>(d_[k])), product + k + 1, rest);
      simd.add_scaled(along, u[k], v, rest);
      simd.add_scaled(v, -u[k], along, rest);
      e_[k] = MakeReflection(simd, v, rest);
      product = SumOverRows(team, k + 1, [&](int64_t i, T* sums) {
        T* const row = a_.Row(i) + k + 1;
        simd.add_scaled(row, -u[i], along, rest);
        simd.add_scaled(row, -simd.dot(row, v, rest), v, rest);
        add_row(i, k + 1, sums);
      });
    }
  }

  int64_t n_;
  Grid<T> a_, sums_, spare_;
  double *d_, *e_;
  Rotation<T>* room_;
  Reflector<T> reflector_;
};

}  // namespace custos::linalg
