#include "learning/kernels/candidate_softmax.hpp"

#include <cmath>
#include <limits>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/lane_sum.hpp"
#include "learning/kernels/series.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED double choose_among(const float* offsets, const std::uint32_t* items,
                                      std::size_t count, softmax_query query,
                                      float* __restrict row) {
  const std::size_t own = query.own;
  const float scale = query.scale;
  constexpr float never = -std::numeric_limits<float>::infinity();
  const std::uint32_t own_item = items[own];
  const float own_logit = scale * row[own] + query.own_offset;
  float largest = own_logit;
#pragma omp simd reduction(max : largest)
  for (std::size_t index = 0; index < count; ++index) {
    const float logit = blend(items[index] == own_item, never, scale * row[index] + offsets[index]);
    row[index] = logit;
    largest = largest < logit ? logit : largest;
  }
  for (std::size_t index = 0; index < count; ++index)
    row[index] = exponential(row[index] - largest);
  const double others = lane_sum(count, [=](std::size_t index) { return row[index]; });
  const double sum = others + exponential(own_logit - largest);
  const auto factor = static_cast<float>(scale * query.share / sum);
  for (std::size_t index = 0; index < count; ++index)
    row[index] *= factor;
  row[own] = -static_cast<float>(others) * factor;
  return largest - own_logit + std::log(sum);
}

}  // namespace

double candidate_softmax(const softmax_candidates& candidates, const softmax_query& query,
                         std::span<float> products) {
  return choose_among(candidates.offsets.data(), candidates.items.data(), products.size(), query,
                      products.data());
}

}  // namespace troupe::internal
