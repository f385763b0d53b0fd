// Matrix products. C is cut into blocks, and a thread works each by itself: it packs a piece of B that fits its L2
// cache, then passes over it with a few rows of A at a time, which stay in L1. A small C with a long inner axis is
// also cut along that axis, and the parts meet in the scratch memory. The order of the sums depends on the shape alone.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "expression/epilogue.h"
#include "multiplier.h"
#include "reader.h"

namespace custos {
namespace {

// Of a packed piece of B.
constexpr int64_t kMostDepth = 256;
constexpr int64_t kWidthBytes = 1024;
// Rows of a transposed A that are packed at a time.
constexpr int64_t kPackedRows = 48;

constexpr int64_t kMostSplitElements = 1 << 16;
constexpr int64_t kLeastSplitDepth = 2048;
constexpr int64_t kMostSplits = 32;

struct Matrix {
  ptrdiff_t batch;
  ptrdiff_t row;
  ptrdiff_t column;
};

class GemmProgram : public Program {
 public:
  GemmProgram(const Kernel& kernel, Machine machine)
      : pool_(machine.pool),
        primitive_(machine.primitives.gemm(kernel.operands[0].dtype)),
        multiplier_(machine.primitives, kernel.operands[0].dtype),
        dtype_(kernel.operands[0].dtype),
        bytes_(StoredBytes(kernel.operands[0].dtype)),
        move_(machine.primitives.move(bytes_)),
        add_(machine.primitives.reduction(Reducer::kSum, kernel.operands[0].dtype, Weights::kNone)),
        batch_(kernel.operands[2].shape[0]),
        m_(kernel.operands[2].shape[1]),
        n_(kernel.operands[2].shape[2]),
        k_(kernel.operands[0].shape[2]),
        a_(MatrixOf(kernel.operands[0])),
        b_(MatrixOf(kernel.operands[1])),
        c_(MatrixOf(kernel.operands[2])),
        tile_rows_(primitive_.max_rows),
        tile_columns_(primitive_.max_columns) {
    if (!primitive_.multiply) throw std::invalid_argument("a gemm takes only f32 and f64");
    if (batch_ * m_ * n_ <= kMostSplitElements) splits_ = std::clamp<int64_t>(k_ / kLeastSplitDepth, 1, kMostSplits);
    const int64_t depth = DivideUp(k_, splits_);
    depth_ = DivideUp(depth, DivideUp(depth, kMostDepth));
    CutIntoBlocks();
  }

  size_t ScratchBytes() const override { return splits_ == 1 ? 0 : splits_ * batch_ * m_ * n_ * bytes_; }

  void Run(Launch& launch) const override {
    const size_t workspace_bytes = depth_ * (block_columns_ + kPackedRows) * bytes_;
    pool_.RunRanges(blocks_, tasks_, workspace_bytes, [&](int64_t block, int64_t end, Worker worker) {
      for (; block < end; block++) MultiplyBlock(launch, block, worker.workspace);
    });
    if (splits_ > 1) AddSplits(launch);
  }

 private:
  Matrix MatrixOf(const Operand& operand) const {
    return {operand.strides[0] * bytes_, operand.strides[1] * bytes_, operand.strides[2] * bytes_};
  }

  // Each block packs its own B and reads its own A, so threads that lack work get it by halving the longer side.
  void CutIntoBlocks() {
    const auto padded_n = static_cast<double>(RoundUp<int64_t>(n_, primitive_.lanes));
    const double work = batch_ * ((m_ + 8) * padded_n * k_ * bytes_ / 12 + 1000);
    const int64_t panels = DivideUp(n_, tile_columns_);
    const int64_t strips = DivideUp(m_, tile_rows_);
    const auto threads = static_cast<int64_t>(pool_.size());
    const int64_t wanted = pool_.TasksFor(work, threads);
    // Processors with the widest panels also have the largest L2 caches.
    column_parts_ = DivideUp(panels, std::max<int64_t>(8, kWidthBytes / bytes_ / tile_columns_));
    const auto count = [&] { return batch_ * splits_ * row_parts_ * column_parts_; };
    // Blocks should keep all threads busy to the end.
    while (count() * 10 < RoundUp(count(), wanted) * 9) {
      const bool taller = m_ / row_parts_ > 2 * n_ / column_parts_;
      if (column_parts_ < panels && !(taller && row_parts_ < strips)) {
        column_parts_++;
      } else if (row_parts_ < strips) {
        row_parts_++;
      } else {
        break;
      }
    }
    // Tall blocks lose little by being cut further, and then a thread that falls behind can be helped.
    while (wanted > 1 && count() < 4 * wanted && m_ / row_parts_ >= 1024) row_parts_ *= 2;
    block_columns_ = DivideUp(panels, column_parts_) * tile_columns_;
    blocks_ = count();
    tasks_ = wanted == 1 ? 1 : std::min(blocks_, 16 * wanted);
  }

  void MultiplyBlock(const Launch& launch, int64_t block, char* packed_b) const {
    const auto next_digit = [&](int64_t base) { return base == 1 ? 0 : std::exchange(block, block / base) % base; };
    const Range columns = PartOf(n_, tile_columns_, column_parts_, next_digit(column_parts_));
    const Range rows = PartOf(m_, tile_rows_, row_parts_, next_digit(row_parts_));
    const int64_t split = next_digit(splits_);
    const Range inner = PartOf(k_, 1, splits_, split);
    const int64_t matrix = block;
    const int64_t width = columns.end - columns.begin;
    const int64_t height = rows.end - rows.begin;
    char* const packed_a = packed_b + depth_ * block_columns_ * bytes_;

    const ptrdiff_t c_row = splits_ == 1 ? c_.row : n_ * bytes_;
    char* c =
        splits_ == 1 ? launch.operands[2] + matrix * c_.batch : launch.scratch + (split * batch_ + matrix) * m_ * c_row;
    c += rows.begin * c_row + columns.begin * bytes_;
    for (int64_t k = inner.begin; k < inner.end; k += depth_) {
      const int64_t depth = std::min(depth_, inner.end - k);
      char* const a = launch.operands[0] + matrix * a_.batch + rows.begin * a_.row + k * a_.column;
      char* const b = launch.operands[1] + matrix * b_.batch + k * b_.row + columns.begin * b_.column;
      multiplier_.PackB(packed_b, {b, b_.row, b_.column}, dtype_, depth, width);
      GemmTile tile{a, a_.row, a_.column, packed_b, c, c_row, 0, 0, static_cast<size_t>(depth), k > inner.begin};
      if (a_.column <= kPackedRows * bytes_) {
        tile.rows = height;
        tile.columns = width;
        multiplier_.Multiply(tile);
        continue;
      }
      // Far-apart columns would evict each other from the L1 cache.
      for (int64_t row = 0; row < height; row += kPackedRows) {
        const int64_t count = std::min(kPackedRows, height - row);
        move_({packed_a, kPackedRows * bytes_, bytes_}, {a + row * a_.row, a_.column, a_.row}, depth, count);
        tile.a = packed_a;
        tile.a_row = bytes_;
        tile.a_column = kPackedRows * bytes_;
        tile.c = c + row * c_row;
        tile.rows = count;
        tile.columns = width;
        multiplier_.Multiply(tile);
      }
    }
  }

  void AddSplits(const Launch& launch) const {
    const int64_t rows = batch_ * m_;
    const int64_t tasks = pool_.TasksFor(4.0 * splits_ * rows * n_, rows);
    pool_.RunRanges(rows, tasks, 0, [&](int64_t begin, int64_t end, Worker) {
      const auto part = [&](int64_t split, int64_t row) { return launch.scratch + (split * rows + row) * n_ * bytes_; };
      for (int64_t split = 1; split < splits_; split++) {
        add_.merge({part(0, begin), nullptr}, {part(split, begin), nullptr}, (end - begin) * n_,
                   reinterpret_cast<uintptr_t>(part(split, begin)));
      }
      for (int64_t row = begin; row < end; row++) {
        std::copy_n(part(0, row), n_ * bytes_, launch.operands[2] + row / m_ * c_.batch + row % m_ * c_.row);
      }
    });
  }

  ThreadPool& pool_;
  GemmPrimitive primitive_;
  Multiplier multiplier_;
  DType dtype_;
  int64_t bytes_;
  Move move_;
  Reduction add_;
  int64_t batch_, m_, n_, k_;
  Matrix a_, b_, c_;
  int64_t tile_rows_, tile_columns_;
  int64_t splits_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  // The most that a packed piece of B has.
  int64_t depth_;
  int64_t block_columns_;
  int64_t blocks_;
  int64_t tasks_;
};

}  // namespace

std::unique_ptr<Program> CompileGemm(const Kernel& kernel, Machine machine) {
  const Operand &a = kernel.operands[0], &b = kernel.operands[1], &c = kernel.operands[2];
  Require(a.shape.size() == 3 && c.shape.size() == 3 && a.shape == Sizes{c.shape[0], c.shape[1], a.shape[2]} &&
              b.shape == Sizes{c.shape[0], a.shape[2], c.shape[2]},
          "a gemm's shapes agree");
  Require(a.dtype == c.dtype && b.dtype == c.dtype, "a gemm's operands have one dtype");
  Require(c.shape[2] == 1 || c.strides[2] == 1, "a product's rows are contiguous");
  return std::make_unique<GemmProgram>(kernel, machine);
}

}  // namespace custos
