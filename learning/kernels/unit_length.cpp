#include "learning/kernels/unit_length.hpp"

#include <algorithm>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/lane_sum.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// In double precision, where the square of no float overflows.
[[gnu::always_inline]] inline double wide_dot(const float* left, const float* right,
                                              std::size_t length) {
  return lane_sum(
      length, [=](std::size_t index) { return static_cast<double>(left[index]) * right[index]; });
}

TROUPE_VECTORISED void scale_run_to_unit(const float* in, std::size_t length, double least_norm,
                                         float* __restrict out) {
  const double inverse = 1 / std::max(std::sqrt(wide_dot(in, in, length)), least_norm);
  for (std::size_t index = 0; index < length; ++index)
    out[index] = static_cast<float>(in[index] * inverse);
}

/// Takes from the gradient its part along the run, which the scaling undoes.
TROUPE_VECTORISED void unit_run_gradient(const float* in, const float* gradient, std::size_t length,
                                         double least_norm, float* __restrict out) {
  const double norm = std::sqrt(wide_dot(in, in, length));
  const double inverse = norm < least_norm ? 0 : 1 / norm;
  const double along = wide_dot(in, gradient, length) * inverse * inverse;
  for (std::size_t index = 0; index < length; ++index)
    out[index] = static_cast<float>((gradient[index] - in[index] * along) * inverse);
}

}  // namespace

void scale_to_unit_length(std::span<const float> in, std::size_t length, double least_norm,
                          std::span<float> out) {
  const auto work = [&](range part) {
    for (std::size_t first = part.first * length; first < part.end() * length; first += length)
      scale_run_to_unit(&in[first], length, least_norm, &out[first]);
  };
  share_among_threads(in.size() / length, std::cref(work));
}

void unit_length_gradient(std::span<const float> in, std::span<const float> output_gradient,
                          std::size_t length, double least_norm, std::span<float> input_gradient) {
  const auto work = [&](range part) {
    for (std::size_t first = part.first * length; first < part.end() * length; first += length)
      unit_run_gradient(&in[first], &output_gradient[first], length, least_norm,
                        &input_gradient[first]);
  };
  share_among_threads(in.size() / length, std::cref(work));
}

}  // namespace troupe::internal
