#include "learning/kernels/dot_interaction.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/kernels/weighted_rows.hpp"

namespace troupe::internal {
namespace {

std::size_t in_whole_lanes(std::size_t count) {
  return (count + weighted_row_lanes - 1) / weighted_row_lanes * weighted_row_lanes;
}

/// `work` has room for `dim` + 1 runs of `in_whole_lanes(fields)`. Once transposed, one field's
/// products with all before it are a weighted sum of rows.
TROUPE_VECTORISED void dot_pairs_of_row(field_vectors form, const float* in, float* work,
                                        float* out) {
  const std::size_t stride = in_whole_lanes(form.fields);
  float* const products = work + form.dim * stride;
  for (std::size_t field = 0; field < form.fields; ++field) {
    for (std::size_t index = 0; index < form.dim; ++index)
      work[index * stride + field] = in[field * form.dim + index];
  }
  for (std::size_t field = 1; field < form.fields; ++field) {
    sum_weighted_rows({in + field * form.dim, form.dim}, work, stride,
                      {products, in_whole_lanes(field)});
    out = std::copy_n(products, field, out);
  }
}

/// A field's gradient is the sum of the others, each times the gradient of their pair.
TROUPE_VECTORISED void dot_pairs_gradient_of_row(field_vectors form, const float* in,
                                                 const float* pairs, float* weights, float* out) {
  for (std::size_t field = 0; field < form.fields; ++field) {
    for (std::size_t other = 0; other < field; ++other)
      weights[other] = pairs[field * (field - 1) / 2 + other];
    weights[field] = 0;
    for (std::size_t other = field + 1; other < form.fields; ++other)
      weights[other] = pairs[other * (other - 1) / 2 + field];
    sum_weighted_rows({weights, form.fields}, in, form.dim, {out + field * form.dim, form.dim});
  }
}

/// This thread's own, so that a steady step allocates nothing.
float* dot_work_memory(std::size_t count) {
  thread_local std::vector<float> memory;
  memory.assign(count, 0);
  return memory.data();
}

}  // namespace

void dot_all_pairs(field_vectors form, std::span<const float> in, std::span<float> out) {
  const auto work = [&](range rows) {
    float* const memory = dot_work_memory((form.dim + 1) * in_whole_lanes(form.fields));
    for (std::size_t row = rows.first; row < rows.end(); ++row)
      dot_pairs_of_row(form, &in[row * form.size()], memory, &out[row * form.pairs()]);
  };
  share_among_threads(in.size() / form.size(), std::cref(work));
}

void dot_all_pairs_gradient(field_vectors form, std::span<const float> in,
                            std::span<const float> output_gradient,
                            std::span<float> input_gradient) {
  const auto work = [&](range rows) {
    float* const weights = dot_work_memory(form.fields);
    for (std::size_t row = rows.first; row < rows.end(); ++row) {
      dot_pairs_gradient_of_row(form, &in[row * form.size()], &output_gradient[row * form.pairs()],
                                weights, &input_gradient[row * form.size()]);
    }
  };
  share_among_threads(in.size() / form.size(), std::cref(work));
}

}  // namespace troupe::internal
