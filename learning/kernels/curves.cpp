#include "learning/kernels/curves.hpp"

#include "learning/base/vectorised.hpp"
#include "learning/kernels/series.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

inline float normal_density(float value) {
  constexpr auto peak = static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return peak * exponential(-0.5F * value * value);
}

/// The normal distribution function, within 1e-7, by Hastings's polynomial for its tail.
inline float normal_share_below(float value) {
  const float near = 1 / (1 + 0.2316419F * std::abs(value));
  const float high_terms = 1.781477937F + near * (-1.821255978F + near * 1.330274429F);
  const float tail =
      normal_density(value) * near * (0.319381530F + near * (-0.356563782F + near * high_terms));
  return blend(value < 0, tail, 1 - tail);
}

// (1 + tanh(u)) / 2 is logistic(2u), and these are the coefficients of 2u.
constexpr auto gelu_linear = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
constexpr float gelu_cubic = gelu_linear * 0.044715F;

inline float gelu_gate(float value) {
  return logistic(value * (gelu_linear + gelu_cubic * value * value));
}

template <class Function>
[[gnu::always_inline]] inline void map_values(const float* in, float* out, range part,
                                              Function function) {
  const std::size_t end = part.end();
#pragma omp simd
  for (std::size_t index = part.first; index < end; ++index) {
    // The product is 0 for a finite value, and NaN for any other.
    out[index] = function(in[index]) + in[index] * 0.0F;
  }
}

template <class Slope>
[[gnu::always_inline]] inline void chain_rule(const float* points, const float* output_gradient,
                                              float* input_gradient, range part, Slope slope) {
  const std::size_t end = part.end();
#pragma omp simd
  for (std::size_t index = part.first; index < end; ++index)
    input_gradient[index] = output_gradient[index] * slope(points[index]);
}

TROUPE_VECTORISED void curve_run(activation_curve function, const float* in, float* out,
                                 range part) {
  const float scale = function.scale;
  const float slope = function.slope;
  switch (function.kind) {
    case activation_curve::form::sigmoid:
      return map_values(in, out, part, [](float value) { return logistic(value); });
    case activation_curve::form::tanh:
      return map_values(in, out, part,
                        [=](float value) { return scale * hyperbolic_tangent(slope * value); });
    case activation_curve::form::gelu:
      return map_values(in, out, part,
                        [](float value) { return value * normal_share_below(value); });
    case activation_curve::form::gelu_by_tanh:
      return map_values(in, out, part, [](float value) { return value * gelu_gate(value); });
  }
}

TROUPE_VECTORISED void curve_gradient_run(activation_curve function, const float* points,
                                          const float* output_gradient, float* input_gradient,
                                          range part) {
  const float scale = function.scale;
  const float steepest = function.scale * function.slope;
  switch (function.kind) {
    case activation_curve::form::sigmoid:
      return chain_rule(points, output_gradient, input_gradient, part,
                        [](float output) { return output * (1 - output); });
    case activation_curve::form::tanh:
      return chain_rule(points, output_gradient, input_gradient, part, [=](float output) {
        const float unscaled = output / scale;
        return steepest * (1 - unscaled * unscaled);
      });
    case activation_curve::form::gelu:
      return chain_rule(points, output_gradient, input_gradient, part, [](float input) {
        return normal_share_below(input) + input * normal_density(input);
      });
    case activation_curve::form::gelu_by_tanh:
      return chain_rule(points, output_gradient, input_gradient, part, [](float input) {
        const float gate = gelu_gate(input);
        const float spread = gate * (1 - gate) * input;
        return gate + spread * gelu_linear + spread * input * input * (3 * gelu_cubic);
      });
  }
}

}  // namespace

void apply_curve(const activation_curve& function, std::span<const float> in,
                 std::span<float> out) {
  const auto work = [&](range part) { curve_run(function, in.data(), out.data(), part); };
  share_among_threads(in.size(), std::cref(work));
}

void curve_gradient(const activation_curve& function, std::span<const float> points,
                    std::span<const float> output_gradient, std::span<float> input_gradient) {
  const auto work = [&](range part) {
    curve_gradient_run(function, points.data(), output_gradient.data(), input_gradient.data(),
                       part);
  };
  share_among_threads(points.size(), std::cref(work));
}

}  // namespace troupe::internal
