#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// What each query chooses among. Each member has an entry for every candidate.
struct softmax_candidates {
  /// Added to its logit. With -infinity, no query can choose it.
  std::span<const float> offsets;
  /// Equal for the same item.
  std::span<const std::uint32_t> items;
};

/// A query, whose logits are `scale` times its products with the candidates, plus their offsets.
struct softmax_query {
  /// The candidate that it should choose, and what stands in for that one's offset.
  std::size_t own = 0;
  float own_offset = 0;
  float scale = 1;
  /// What its gradient is multiplied by.
  float share = 1;
};

/// Returns the negative log of the probability of the query's own candidate, among that and those
/// of other items. Overwrites `products` with their gradient.
double candidate_softmax(const softmax_candidates& candidates, const softmax_query& query,
                         std::span<float> products);

}  // namespace troupe::internal
