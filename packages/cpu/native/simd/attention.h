// The vector loops of attention. Its large products are gemm's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace custos {

// Dense rows of whole vectors. Scores have a row for each key and a column for each query, so that no step of the
// softmax crosses lanes.
struct Panel {
  float* values;
  size_t rows;
  size_t width;
};

constexpr size_t kMostFewQueries = 4;

// Rows of K or V, with the scores of up to 4 queries: those of one key lie together, and 3 take the room of 4. Rows are
// read in whole vectors, though what lies past `length` reaches only the padding of `own`.
struct FewQueries {
  const char* rows;
  ptrdiff_t pitch;
  size_t keys;
  size_t length;
  size_t queries;
  float* scores;
  // A row for each query, padded to whole vectors.
  float* own;
};

struct FewQueriesPrimitive {
  // scores = rows · own. It fills whole vectors of scores.
  void (*score)(const FewQueries& block);
  // own += scores × rows.
  void (*weigh)(const FewQueries& block);
};

// Arrays beside a panel have an element for each column, but for masks, which lie as the panel does.
struct AttentionPrimitives {
  // Sets a score to −∞ unless first ≤ its key < end. The first row is that of `key`.
  void (*hide)(const Panel& scores, int32_t key, const int32_t* first, const int32_t* end);
  void (*hide_where_false)(const Panel& scores, const float* mask);
  void (*add)(const Panel& scores, const float* mask);
  // It may pass over NaN, which `exponentiate` keeps.
  void (*raise_maxima)(const Panel& scores, float* maxima);
  // x = exp(x − shift), which is added to `sums` unless that is null. A shift of −∞ counts as 0.
  void (*exponentiate)(const Panel& scores, const float* shifts, float* sums);
  void (*scale_columns)(const Panel& panel, const float* factors);
  void (*scale)(const Panel& panel, float factor);
  // Rounds as a gemm's tile does.
  void (*dot_columns)(const Panel& panel, const float* other, float* dots);
  // x = weight × (x − mean).
  void (*pull_back)(const Panel& cotangents, const float* weights, const float* means);
  FewQueriesPrimitive f32, f16, bf16;
};

}  // namespace custos
