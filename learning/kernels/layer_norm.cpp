#include "learning/kernels/layer_norm.hpp"

#include <algorithm>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/lane_sum.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

using run_moments = run_normaliser::moments;

TROUPE_VECTORISED run_moments normalise_run(const float* in, std::size_t length, double epsilon,
                                            std::span<const float> weight,
                                            std::span<const float> bias, float* __restrict out) {
  const auto count = static_cast<double>(length);
  const double mean = lane_sum(length, [=](std::size_t index) { return in[index]; }) / count;
  const double squares =
      lane_sum(length, [=](std::size_t index) { return (in[index] - mean) * (in[index] - mean); });
  const run_moments found{static_cast<float>(mean),
                          static_cast<float>(1 / std::sqrt(squares / count + epsilon))};
  for (std::size_t index = 0; index < length; ++index)
    out[index] = (in[index] - found.mean) * found.inverse_deviation;
  for (std::size_t index = 0; index < weight.size(); ++index)
    out[index] *= weight[index];
  for (std::size_t index = 0; index < bias.size(); ++index)
    out[index] += bias[index];
  return found;
}

/// Takes from the gradient its parts along a shift and a stretch, which normalising undoes.
TROUPE_VECTORISED void normalised_run_gradient(const float* in, const float* gradient,
                                               std::size_t length, run_moments found,
                                               std::span<const float> weight,
                                               float* __restrict out) {
  std::copy_n(gradient, length, out);
  for (std::size_t index = 0; index < weight.size(); ++index)
    out[index] *= weight[index];
  const auto normalised = [=](std::size_t index) {
    return (in[index] - found.mean) * found.inverse_deviation;
  };
  const auto count = static_cast<double>(length);
  const auto shift =
      static_cast<float>(lane_sum(length, [=](std::size_t index) { return out[index]; }) / count);
  const auto stretch = static_cast<float>(
      lane_sum(length, [=](std::size_t index) { return out[index] * normalised(index); }) / count);
  for (std::size_t index = 0; index < length; ++index)
    out[index] = (out[index] - shift - normalised(index) * stretch) * found.inverse_deviation;
}

TROUPE_VECTORISED void add_weight_gradient(const float* in, const float* gradient,
                                           std::size_t length, run_moments found,
                                           float* __restrict sums) {
  for (std::size_t index = 0; index < length; ++index)
    sums[index] += gradient[index] * ((in[index] - found.mean) * found.inverse_deviation);
}

}  // namespace

void run_normaliser::forward(std::span<const float> in, std::span<const float> weight,
                             std::span<const float> bias, std::span<float> out) {
  const std::span<moments> found = moments_.room_for(in.size() / length_);
  const auto work = [&](range part) {
    for (std::size_t run = part.first; run < part.end(); ++run)
      found[run] =
          normalise_run(&in[run * length_], length_, epsilon_, weight, bias, &out[run * length_]);
  };
  share_among_threads(found.size(), std::cref(work));
}

void run_normaliser::input_gradient(std::span<const float> in,
                                    std::span<const float> output_gradient,
                                    std::span<const float> weight, std::span<float> out) {
  const std::span<moments> found = moments_.room_for(in.size() / length_);
  const auto work = [&](range part) {
    for (std::size_t run = part.first; run < part.end(); ++run) {
      const std::size_t first = run * length_;
      normalised_run_gradient(&in[first], &output_gradient[first], length_, found[run], weight,
                              &out[first]);
    }
  };
  share_among_threads(found.size(), std::cref(work));
}

void run_normaliser::parameter_gradients(std::span<const float> in,
                                         std::span<const float> output_gradient,
                                         std::span<float> weight_gradient,
                                         std::span<float> bias_gradient) {
  if (!bias_gradient.empty())
    sum_rows(output_gradient, bias_gradient);
  std::fill(weight_gradient.begin(), weight_gradient.end(), 0.0F);
  const std::span<moments> found = moments_.room_for(in.size() / length_);
  for (std::size_t run = 0; run < found.size(); ++run) {
    add_weight_gradient(&in[run * length_], &output_gradient[run * length_], weight_gradient.size(),
                        found[run], weight_gradient.data());
  }
}

}  // namespace troupe::internal
