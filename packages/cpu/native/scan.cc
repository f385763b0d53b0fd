// Running sums, products and maxima. Rows that lie side by side in memory are taken together, and a few long ones are
// cut into chunks.
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "program.h"

namespace custos {
namespace {

// Integers wrap, and f32 is summed in f64.
template <class T, class Wide = T>
struct PlainSum {
  using Element = T;
  Wide sum = 0;

  void Add(Wide term) { sum += term; }
  void Add(const PlainSum& other) { sum += other.sum; }
  T Value() const { return static_cast<T>(sum); }
};

// Keeps what each addition loses.
struct CompensatedSum {
  using Element = double;
  double sum = 0;
  double lost = 0;

  void Add(double term) {
    const double next = sum + term;
    const double taken = next - sum;
    lost += (sum - (next - taken)) + (term - taken);
    sum = next;
  }
  void Add(const CompensatedSum& other) {
    Add(other.sum);
    lost += other.lost;
  }
  // `lost` is NaN once the sum is not finite.
  double Value() const { return lost == lost ? sum + lost : sum; }
};

// The other reducers, in the form of a sum.
template <class T, class Wide = T>
struct RunningProduct {
  using Element = T;
  Wide product = 1;

  void Add(Wide factor) { product *= factor; }
  void Add(const RunningProduct& other) { product *= other.product; }
  T Value() const { return static_cast<T>(product); }
};

template <class T>
struct RunningMaximum {
  using Element = T;
  using Limits = std::numeric_limits<T>;
  T most = Limits::has_infinity ? -Limits::infinity() : Limits::min();

  void Add(T value) { most = value > most || value != value ? value : most; }
  void Add(const RunningMaximum& other) { Add(other.most); }
  T Value() const { return most; }
};

constexpr int64_t kMostLanes = 512;
constexpr int64_t kLeastChunk = 1 << 16;
constexpr int64_t kMostPieces = 64;
constexpr double kWorkPerElement = 16;

// `Checked` is the integer type that every running sum must fit, or void.
template <class Sum, class Checked = void>
class ScanProgram : public Program {
  using T = typename Sum::Element;

  static T Advance(Launch& launch, Sum& sum, T term) {
    if constexpr (std::is_void_v<Checked>) {
      sum.Add(term);
    } else {
      Checked next;
      const bool wrapped = __builtin_add_overflow(static_cast<Checked>(sum.sum), static_cast<Checked>(term), &next);
      if (__builtin_expect(wrapped, 0)) launch.Fail(0);
      sum.sum = static_cast<T>(next);
    }
    return sum.Value();
  }

 public:
  ScanProgram(const Kernel& kernel, ThreadPool& pool)
      : pool_(pool),
        shape_(kernel.shape),
        in_(kernel.operands[0].strides),
        out_(kernel.operands[1].strides),
        length_(shape_.back()),
        rows_(Product(shape_) / length_) {
    for (size_t axis = 0; axis + 1 < shape_.size() && std::abs(in_.back()) > 1; axis++) {
      if (std::abs(in_[axis]) != 1 || shape_[axis] < 4) continue;
      // Makes it the last of the axes that number the rows.
      for (Sizes* sizes : {&shape_, &in_, &out_}) std::swap((*sizes)[axis], (*sizes)[shape_.size() - 2]);
      lanes_ = shape_[shape_.size() - 2];
      break;
    }
    // The product of a chunk could overflow where that of the row so far does not.
    const bool splits = kernel.reducer != Reducer::kProd;
    if (splits && lanes_ == 1 && rows_ <= 4)
      chunks_ = std::clamp<int64_t>(length_ / kLeastChunk, 1, kMostPieces / rows_);
  }

  void Run(Launch& launch) const override {
    const T* in = reinterpret_cast<const T*>(launch.operands[0]);
    T* out = reinterpret_cast<T*>(launch.operands[1]);
    if (lanes_ > 1) return ScanColumns(launch, in, out);
    Sum before[kMostPieces];
    if (chunks_ > 1) SumChunks(in, before);
    pool_.RunRanges(rows_ * chunks_, Tasks(rows_ * chunks_), 0, [&](int64_t piece, int64_t end, Worker) {
      for (; piece < end; piece++) {
        const int64_t row = chunks_ == 1 ? piece : piece / chunks_;
        const auto [first, last] = RangeOf(piece);
        const T* from = in + RowOffset(row, in_);
        T* to = out + RowOffset(row, out_);
        const int64_t in_step = in_.back();
        const int64_t out_step = out_.back();
        Sum sum = chunks_ > 1 ? before[piece] : Sum{};
#pragma GCC unroll 4
        for (int64_t i = first; i < last; i++) to[i * out_step] = Advance(launch, sum, from[i * in_step]);
      }
    });
  }

 private:
  int64_t Tasks(int64_t most) const { return pool_.TasksFor(kWorkPerElement * rows_ * length_, most); }

  int64_t RowOffset(int64_t row, const Sizes& strides) const {
    return OffsetOf(row, shape_, strides, shape_.size() - 1);
  }

  std::pair<int64_t, int64_t> RangeOf(int64_t piece) const {
    if (chunks_ == 1) return {0, length_};
    const int64_t chunk = piece % chunks_;
    return {ThreadPool::RangeStart(length_, chunks_, chunk), ThreadPool::RangeStart(length_, chunks_, chunk + 1)};
  }

  // For each chunk, the sum of its row up to it.
  void SumChunks(const T* in, Sum* before) const {
    pool_.Run(rows_ * chunks_, 0, [&](int64_t piece, Worker) {
      if (piece % chunks_ == chunks_ - 1) return;
      const T* from = in + RowOffset(piece / chunks_, in_);
      const int64_t step = in_.back();
      auto [i, end] = RangeOf(piece);
      Sum chains[4];
      for (; i + 4 <= end; i += 4) {
#pragma GCC unroll 4
        for (int64_t chain = 0; chain < 4; chain++) chains[chain].Add(from[(i + chain) * step]);
      }
      for (; i < end; i++) chains[0].Add(from[i * step]);
      for (const Sum& chain : chains) before[piece + 1].Add(chain);
    });
    for (int64_t piece = 0; piece < rows_ * chunks_; piece++) {
      if (piece % chunks_ > 0) before[piece].Add(before[piece - 1]);
    }
  }

  void ScanColumns(Launch& launch, const T* in, T* out) const {
    const int64_t share = DivideUp(rows_, static_cast<int64_t>(pool_.size()));
    const int64_t width = std::min(kMostLanes, RoundUp<int64_t>(share, kGranule));
    const int64_t bands = DivideUp(lanes_, width);
    const int64_t pieces = rows_ / lanes_ * bands;
    pool_.RunRanges(pieces, Tasks(pieces), 0, [&](int64_t piece, int64_t end, Worker) {
      const int64_t in_lane = in_[shape_.size() - 2];
      const int64_t out_lane = out_[shape_.size() - 2];
      Sum sums[kMostLanes];
      for (; piece < end; piece++) {
        const int64_t first = piece % bands * width;
        const int64_t lanes = std::min(width, lanes_ - first);
        const int64_t row = piece / bands * lanes_ + first;
        const T* const row_in = in + RowOffset(row, in_);
        T* const row_out = out + RowOffset(row, out_);
        std::fill_n(sums, lanes, Sum{});
        for (int64_t i = 0; i < length_; i++) {
          const T* from = row_in + i * in_.back();
          T* to = row_out + i * out_.back();
          for (int64_t lane = 0; lane < lanes; lane++) {
            to[lane * out_lane] = Advance(launch, sums[lane], from[lane * in_lane]);
          }
        }
      }
    });
  }

  ThreadPool& pool_;
  Sizes shape_;
  Sizes in_;
  Sizes out_;
  int64_t length_;
  int64_t rows_;
  // How many rows lie side by side.
  int64_t lanes_ = 1;
  int64_t chunks_ = 1;
};

template <class T>
std::unique_ptr<Program> CompileScanOf(const Kernel& kernel, ThreadPool& pool) {
  if (kernel.reducer == Reducer::kMax) return std::make_unique<ScanProgram<RunningMaximum<T>>>(kernel, pool);
  const bool multiplies = kernel.reducer == Reducer::kProd;
  if constexpr (std::is_floating_point_v<T>) {
    using Sum = std::conditional_t<std::is_same_v<T, float>, PlainSum<float, double>, CompensatedSum>;
    if (multiplies) return std::make_unique<ScanProgram<RunningProduct<T, double>>>(kernel, pool);
    return std::make_unique<ScanProgram<Sum>>(kernel, pool);
  } else {
    using Bits = std::make_unsigned_t<T>;
    if (multiplies) return std::make_unique<ScanProgram<RunningProduct<Bits>>>(kernel, pool);
    if (kernel.word < 0) return std::make_unique<ScanProgram<PlainSum<Bits>>>(kernel, pool);
    return std::make_unique<ScanProgram<PlainSum<Bits>, T>>(kernel, pool);
  }
}

}  // namespace

std::unique_ptr<Program> CompileScan(const Kernel& kernel, Machine machine) {
  const DType dtype = kernel.operands[0].dtype;
  if (dtype == DType::kF32) return CompileScanOf<float>(kernel, machine.pool);
  if (dtype == DType::kF64) return CompileScanOf<double>(kernel, machine.pool);
  if (dtype == DType::kI32) return CompileScanOf<int32_t>(kernel, machine.pool);
  if (dtype == DType::kU32) return CompileScanOf<uint32_t>(kernel, machine.pool);
  if (dtype == DType::kI64) return CompileScanOf<int64_t>(kernel, machine.pool);
  if (dtype == DType::kU64) return CompileScanOf<uint64_t>(kernel, machine.pool);
  throw std::invalid_argument("a scan takes only 32- and 64-bit dtypes");
}

}  // namespace custos
