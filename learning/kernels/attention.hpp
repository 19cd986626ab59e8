#pragma once

#include <cstddef>
#include <span>

#include "config/precision.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/table_rows.hpp"

namespace troupe::internal {

/// What both directions of attention read.
struct attention_inputs {
  const key_rows& keys;
  const table_pass& table;
  /// [rows, dim].
  std::span<const float> queries;
  /// A weight [units, 3 × dim], a bias [units], and a weight [units] for the score.
  std::span<const float> parameters;
  precision factors = precision::float32;
};

/// Pools each row's keys. A hidden layer scores [vector, query, vector × query] for each key, and
/// the softmax of the row's scores weighs its vectors. It works on the keys that are there, so an
/// empty place costs nothing and needs no mask.
class attention {
 public:
  attention(std::size_t dim, std::size_t units) : dim_(dim), units_(units) {}

  /// What its buffers hold for each key in training.
  std::size_t values_per_key() const { return 6 * dim_ + 2 * units_ + 2; }

  /// Overwrites `out`, which is [rows, dim]. A row without keys gives zeros.
  void forward(const attention_inputs& in, std::span<float> out);

  /// Follows `forward`. Overwrites the two last arguments and the table's gradients, of which all
  /// but the parameters' may be empty.
  void backward(const attention_inputs& in, std::span<const float> output_gradient,
                std::span<float> parameter_gradients, std::span<float> query_gradients);

 private:
  void score_gradients(const attention_inputs& in, std::span<const float> output_gradient,
                       std::span<float> out);

  std::size_t dim_;
  std::size_t units_;
  /// These have a row for each key, and then some of padding.
  buffer<float> pairs_;
  buffer<float> hidden_;
  buffer<float> scores_;
  buffer<float> shares_;
  buffer<float> pair_gradients_;
  buffer<float> hidden_gradients_;
};

}  // namespace troupe::internal
