#include "learning/kernels/attention.hpp"

#include "learning/base/vectorised.hpp"
#include "learning/kernels/activation.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/lane_sum.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/weighted_rows.hpp"

namespace troupe::internal {
namespace {

/// A product is compiled for each shape, so the count of keys is rounded up to few values.
std::size_t padded_key_count(const key_rows& keys) {
  constexpr std::size_t step = 64;
  return (keys.entries.size() / step + 1) * step;
}

TROUPE_VECTORISED void pair_with_queries(const attention_inputs& in, std::size_t dim, float* out) {
  const std::uint32_t* slot = in.table.slots.data();
  for (std::size_t row = 0; row < in.keys.ends.size(); ++row) {
    const float* const query = &in.queries[row * dim];
    for (const key_entry& entry : in.keys.row(row)) {
      const float* const stored = &in.table.rows[*slot++ * dim];
      const float value = entry.value;
#pragma omp simd
      for (std::size_t index = 0; index < dim; ++index) {
        out[index] = value * stored[index];
        out[dim + index] = query[index];
        out[2 * dim + index] = value * stored[index] * query[index];
      }
      out += 3 * dim;
    }
  }
}

/// The dot product of `vector` with each of the rows that begin `stride` apart.
TROUPE_VECTORISED void dot_with_rows(std::span<const float> vector, const float* rows,
                                     std::size_t stride, std::span<float> out) {
  for (std::size_t row = 0; row < out.size(); ++row)
    out[row] = lane_dot(vector.data(), rows + row * stride, vector.size());
}

TROUPE_VECTORISED void pool_rows(std::span<const float> weights, const float* rows,
                                 std::size_t stride, std::span<float> out) {
  sum_weighted_rows(weights, rows, stride, out);
}

TROUPE_VECTORISED void outer_product(std::span<const float> left, std::span<const float> right,
                                     float* out) {
  for (const float factor : left) {
#pragma omp simd
    for (std::size_t index = 0; index < right.size(); ++index)
      out[index] = factor * right[index];
    out += right.size();
  }
}

/// One key's [vector, query, product], and the gradient of that.
struct pair_with_gradient {
  const float* pair;
  const float* gradient;
};

TROUPE_VECTORISED void add_query_gradient(pair_with_gradient key, std::size_t dim, float* out) {
#pragma omp simd
  for (std::size_t index = 0; index < dim; ++index)
    out[index] += key.gradient[dim + index] + key.gradient[2 * dim + index] * key.pair[index];
}

TROUPE_VECTORISED void add_key_gradient(pair_with_gradient key, std::size_t dim, float share,
                                        const float* pooled_gradient, float value, float* out) {
#pragma omp simd
  for (std::size_t index = 0; index < dim; ++index) {
    out[index] += value * (share * pooled_gradient[index] + key.gradient[index] +
                           key.gradient[2 * dim + index] * key.pair[dim + index]);
  }
}

/// The part of `all`, which has a value for each key, that belongs to one row.
std::span<float> of_keys_in_row(std::span<float> all, const key_rows& keys, std::size_t row) {
  return all.subspan(keys.first_of(row), keys.row(row).size());
}

}  // namespace

void attention::forward(const attention_inputs& in, std::span<float> out) {
  const std::size_t count = in.keys.entries.size();
  const std::size_t padded = padded_key_count(in.keys);
  const std::size_t width = 3 * dim_;
  const std::span<float> pairs = pairs_.room_for(padded * width);
  pair_with_queries(in, dim_, pairs.data());
  set_zero(pairs.subspan(count * width));

  const std::span<float> hidden = hidden_.room_for(padded * units_);
  multiply({pairs.data(), padded, width}, matrix{in.parameters.data(), units_, width}.transposed(),
           hidden, {.bias = in.parameters.subspan(units_ * width, units_), .factors = in.factors});
  relu(hidden, hidden);
  const std::span<float> scores = scores_.room_for(padded);
  dot_with_rows(in.parameters.last(units_), hidden.data(), units_, scores.first(count));

  const std::span<float> shares = shares_.room_for(padded);
  for (std::size_t row = 0; row < in.keys.ends.size(); ++row) {
    const std::span<float> own = of_keys_in_row(shares, in.keys, row);
    if (!own.empty())
      softmax(of_keys_in_row(scores, in.keys, row), own);
    pool_rows(own, &pairs[in.keys.first_of(row) * width], width, out.subspan(row * dim_, dim_));
  }
}

void attention::score_gradients(const attention_inputs& in, std::span<const float> output_gradient,
                                std::span<float> out) {
  const std::size_t width = 3 * dim_;
  const std::span<const float> pairs = pairs_.room_for(out.size() * width);
  set_zero(out.subspan(in.keys.entries.size()));
  for (std::size_t row = 0; row < in.keys.ends.size(); ++row) {
    const std::span<const float> shares =
        of_keys_in_row(shares_.room_for(out.size()), in.keys, row);
    const std::span<float> own = of_keys_in_row(out, in.keys, row);
    dot_with_rows(output_gradient.subspan(row * dim_, dim_), &pairs[in.keys.first_of(row) * width],
                  width, own);
    const float mean = lane_dot(shares.data(), own.data(), own.size());
    for (std::size_t key = 0; key < own.size(); ++key)
      own[key] = shares[key] * (own[key] - mean);
  }
}

void attention::backward(const attention_inputs& in, std::span<const float> output_gradient,
                         std::span<float> parameter_gradients, std::span<float> query_gradients) {
  const std::size_t padded = padded_key_count(in.keys);
  const std::size_t width = 3 * dim_;
  const std::span<float> of_scores = scores_.room_for(padded);
  score_gradients(in, output_gradient, of_scores);
  const std::span<const float> hidden = hidden_.room_for(padded * units_);
  pool_rows(of_scores, hidden.data(), units_, parameter_gradients.last(units_));
  const std::span<float> of_hidden = hidden_gradients_.room_for(hidden.size());
  outer_product(of_scores, in.parameters.last(units_), of_hidden.data());
  relu_gradient(hidden, of_hidden, of_hidden);

  const std::span<const float> pairs = pairs_.room_for(padded * width);
  const std::span<float> of_pairs = pair_gradients_.room_for(pairs.size());
  const matrix upstream{of_hidden.data(), padded, units_};
  multiply(upstream.transposed(), {pairs.data(), padded, width},
           parameter_gradients.first(units_ * width), {.factors = in.factors});
  sum_rows(of_hidden, parameter_gradients.subspan(units_ * width, units_));
  multiply(upstream, {in.parameters.data(), units_, width}, of_pairs, {.factors = in.factors});

  set_zero(query_gradients);
  set_zero(in.table.gradients);
  const std::span<const float> shares = shares_.room_for(padded);
  for (std::size_t row = 0; row < in.keys.ends.size(); ++row) {
    for (std::size_t entry = in.keys.first_of(row); entry < in.keys.ends[row]; ++entry) {
      const pair_with_gradient key{&pairs[entry * width], &of_pairs[entry * width]};
      if (!query_gradients.empty())
        add_query_gradient(key, dim_, &query_gradients[row * dim_]);
      if (!in.table.gradients.empty()) {
        add_key_gradient(key, dim_, shares[entry], &output_gradient[row * dim_],
                         in.keys.entries[entry].value,
                         &in.table.gradients[in.table.slots[entry] * dim_]);
      }
    }
  }
}

}  // namespace troupe::internal
