#include "description.h"

#include <algorithm>

#include "../reader.h"

namespace custos {

AttentionDescription::AttentionDescription(const Kernel& kernel) {
  constexpr int64_t kLongest = 1 << 29;
  const std::vector<Operand>& operands = kernel.operands;
  Reader in(kernel.parameters);
  scale = static_cast<float>(in.Number());
  causal = in.Index(2) == 1;
  window = in.Integer(0, kLongest);
  log_sum_exp = in.Index(2) == 1;
  const size_t own = kernel.kind == Kind::kAttentionGrad ? kVCotangent + 1 : kO + 1 + log_sum_exp;
  Require(operands.size() >= own && operands[kQ].shape.size() == 4 && operands[kV].shape.size() == 4,
          "attention has its arrays, of four axes");
  const Sizes &q = operands[kQ].shape, &v = operands[kV].shape;
  batch = q[0], heads = q[1], queries = q[2], size = q[3];
  key_heads = v[1], keys = v[2], value_size = v[3];
  const DType dtype = operands[kQ].dtype;
  Require(ValueTypeOf(dtype) == DType::kF32 && heads % key_heads == 0 && keys < kLongest && size < kLongest &&
              value_size < kLongest,
          "attention is of floats of 32 bits or fewer, with whole groups of heads, and sizes below 2^29");

  const Sizes k_shape = {batch, key_heads, keys, size}, v_shape = {batch, key_heads, keys, value_size};
  const Sizes o_shape = {batch, heads, queries, value_size}, rows = {batch, heads, queries};
  const Sizes shapes[] = {q, k_shape, v_shape, o_shape, rows, o_shape, q, k_shape, v_shape};
  for (size_t i = 0; i < own; i++) {
    const Operand& operand = operands[i];
    Require(operand.shape == shapes[i] && *std::min_element(operand.strides.begin(), operand.strides.end()) >= 0 &&
                (i == kLogSumExp ? operand.dtype == DType::kF32
                                 : operand.dtype == dtype && (operand.strides[3] == 1 || operand.shape[3] == 1)),
            "attention's arrays agree in shape and dtype, with no negative stride and a last one of 1");
  }

  const auto place_among = [&](size_t count) {
    return static_cast<int>(in.Integer(-1, static_cast<int64_t>(count) - 1));
  };
  mask = place_among(operands.size());
  if (mask >= 0) {
    const DType own_dtype = operands[mask].dtype;
    Require(operands[mask].shape == Sizes{batch, heads, queries, keys} &&
                (own_dtype == DType::kBool || ValueTypeOf(own_dtype) == DType::kF32),
            "a mask has a bool or a float for each score");
  }
  for (PerSequence* source : {&key_length, &query_offset}) {
    *source = {place_among(kernel.scalars.size()), place_among(operands.size())};
    Require(source->operand < 0 ||
                (operands[source->operand].dtype == DType::kI32 && operands[source->operand].shape == Sizes{batch}),
            "there is an i32 length or offset for each sequence");
  }
}

}  // namespace custos
