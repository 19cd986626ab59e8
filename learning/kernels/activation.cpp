#include "learning/kernels/activation.hpp"

#include <algorithm>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void relu_run(const float* in, float* out, range part) {
  const std::size_t end = part.end();
#pragma omp simd
  for (std::size_t index = part.first; index < end; ++index)
    out[index] = rectified(in[index]);
}

TROUPE_VECTORISED void relu_gradient_run(const float* output, const float* output_gradient,
                                         float* input_gradient, range part) {
  const std::size_t end = part.end();
#pragma omp simd
  for (std::size_t index = part.first; index < end; ++index) {
    const float gradient = output_gradient[index];
    input_gradient[index] = output[index] <= 0 ? 0.0F : gradient;
  }
}

}  // namespace

void relu(std::span<const float> in, std::span<float> out) {
  const auto work = [&](range part) { relu_run(in.data(), out.data(), part); };
  share_among_threads(in.size(), std::cref(work));
}

void relu_gradient(std::span<const float> output, std::span<const float> output_gradient,
                   std::span<float> input_gradient) {
  const auto work = [&](range part) {
    relu_gradient_run(output.data(), output_gradient.data(), input_gradient.data(), part);
  };
  share_among_threads(output.size(), std::cref(work));
}

double softmax(std::span<const float> logits, std::span<float> probabilities) {
  const float largest = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (std::size_t index = 0; index < logits.size(); ++index) {
    probabilities[index] = std::exp(logits[index] - largest);
    sum += probabilities[index];
  }
  for (float& probability : probabilities)
    probability = static_cast<float>(probability / sum);
  return largest + std::log(sum);
}

}  // namespace troupe::internal
