// Attention's kernels, as in core's ir/kinds/attention.ts.
#pragma once

#include "../kernel.h"

namespace custos {

struct AttentionDescription {
  enum Place { kQ, kK, kV, kO, kLogSumExp, kOCotangent, kQCotangent, kKCotangent, kVCotangent };

  // -1 for none.
  struct PerSequence {
    int slot;
    int operand;
  };

  // Throws unless the operands' shapes and dtypes agree.
  explicit AttentionDescription(const Kernel& kernel);

  int64_t batch, heads, key_heads, queries, keys, size, value_size;
  float scale;
  bool causal;
  // 0 for none.
  int64_t window;
  bool log_sum_exp;
  // -1 for none.
  int mask;
  PerSequence key_length, query_offset;
};

}  // namespace custos
