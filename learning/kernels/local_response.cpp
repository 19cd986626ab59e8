#include "learning/kernels/local_response.hpp"

#include <algorithm>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/series.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// Sums the terms from `before` channels before each to `after` channels after it.
/// `part` counts values, and holds whole pixels.
TROUPE_VECTORISED void sum_neighbours(const float* __restrict terms, std::size_t channels,
                                      std::size_t before, std::size_t after, range part,
                                      float* __restrict sums) {
  // A whole pass for each distance, so that no load waits for an overlapping store.
  const auto add_shifted = [&](std::size_t from, std::size_t to) {
    const std::size_t count = channels - std::max(from, to);
    for (std::size_t first = part.first; first < part.end(); first += channels) {
      for (std::size_t index = first; index < first + count; ++index)
        sums[index + to] += terms[index + from];
    }
  };
  std::copy_n(terms + part.first, part.count, sums + part.first);
  for (std::size_t distance = 1; distance <= std::min(before, channels - 1); ++distance)
    add_shifted(0, distance);
  for (std::size_t distance = 1; distance <= std::min(after, channels - 1); ++distance)
    add_shifted(distance, 0);
}

TROUPE_VECTORISED void respond(local_response_spec spec, const float* __restrict in, range part,
                               float* __restrict bases, float* __restrict out) {
  const std::size_t end = part.end();
  for (std::size_t index = part.first; index < end; ++index)
    out[index] = in[index] * in[index];
  sum_neighbours(out, spec.channels, spec.size / 2, (spec.size - 1) / 2, part, bases);
  const float weight = spec.alpha / static_cast<float>(spec.size);
  for (std::size_t index = part.first; index < end; ++index) {
    bases[index] = spec.k + weight * bases[index];
    out[index] = in[index] * exponential(-spec.beta * logarithm(bases[index]));
  }
}

/// An input moves its own output, and the divisor of each output that has it as a neighbour.
TROUPE_VECTORISED void response_gradient(local_response_spec spec, const float* __restrict in,
                                         const float* __restrict gradient,
                                         const float* __restrict bases, range part,
                                         float* __restrict terms, float* __restrict sums,
                                         float* __restrict out) {
  const std::size_t end = part.end();
  for (std::size_t index = part.first; index < end; ++index) {
    out[index] = gradient[index] * exponential(-spec.beta * logarithm(bases[index]));
    terms[index] = out[index] * in[index] / bases[index];
  }
  sum_neighbours(terms, spec.channels, (spec.size - 1) / 2, spec.size / 2, part, sums);
  const float weight = 2 * spec.alpha * spec.beta / static_cast<float>(spec.size);
  for (std::size_t index = part.first; index < end; ++index)
    out[index] -= weight * in[index] * sums[index];
}

}  // namespace

void local_response::forward(std::span<const float> in, std::span<float> out) {
  float* const bases = bases_.room_for(in.size()).data();
  const std::size_t channels = spec_.channels;
  const auto work = [&](range pixels) {
    respond(spec_, in.data(), {pixels.first * channels, pixels.count * channels}, bases,
            out.data());
  };
  share_among_threads(in.size() / channels, std::cref(work));
}

void local_response::gradient(std::span<const float> in, std::span<const float> output_gradient,
                              std::span<float> out) {
  const float* const bases = bases_.room_for(in.size()).data();
  float* const terms = terms_.room_for(2 * in.size()).data();
  const std::size_t channels = spec_.channels;
  const auto work = [&](range pixels) {
    response_gradient(spec_, in.data(), output_gradient.data(), bases,
                      {pixels.first * channels, pixels.count * channels}, terms, terms + in.size(),
                      out.data());
  };
  share_among_threads(in.size() / channels, std::cref(work));
}

}  // namespace troupe::internal
