#include "learning/kernels/softmax.hpp"

#include <algorithm>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/lane_sum.hpp"
#include "learning/kernels/series.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void softmax_runs(const float* __restrict in, std::size_t length, range runs,
                                    float* __restrict out) {
  const std::size_t begin = runs.first * length;
  const std::size_t end = runs.end() * length;
  for (std::size_t first = begin; first < end; first += length) {
    float largest = in[first];
#pragma omp simd reduction(max : largest)
    for (std::size_t index = first; index < first + length; ++index)
      largest = largest < in[index] ? in[index] : largest;
    for (std::size_t index = first; index < first + length; ++index)
      out[index] = in[index] - largest;
  }
  // Runs are often shorter than a vector, so the costly part takes them all at once.
  for (std::size_t index = begin; index < end; ++index)
    out[index] = exponential(out[index]);
  for (std::size_t first = begin; first < end; first += length) {
    float* const run = out + first;
    const auto share =
        static_cast<float>(1 / lane_sum(length, [=](std::size_t index) { return run[index]; }));
    for (std::size_t index = 0; index < length; ++index)
      run[index] *= share;
  }
}

TROUPE_VECTORISED void softmax_run_gradient(const float* output, const float* gradient,
                                            std::size_t length, float* __restrict out) {
  const float mean = lane_dot(output, gradient, length);
  for (std::size_t index = 0; index < length; ++index)
    out[index] = output[index] * (gradient[index] - mean);
}

}  // namespace

void softmax_each(std::span<const float> in, std::size_t length, std::span<float> out) {
  const auto work = [&](range part) { softmax_runs(in.data(), length, part, out.data()); };
  share_among_threads(in.size() / length, std::cref(work));
}

void softmax_gradient(std::span<const float> output, std::span<const float> output_gradient,
                      std::size_t length, std::span<float> input_gradient) {
  const auto work = [&](range part) {
    for (std::size_t first = part.first * length; first < part.end() * length; first += length)
      softmax_run_gradient(&output[first], &output_gradient[first], length, &input_gradient[first]);
  };
  share_among_threads(output.size() / length, std::cref(work));
}

}  // namespace troupe::internal
