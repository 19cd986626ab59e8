#pragma once

#include <cstdint>
#include <span>

#include "learning/base/random.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/layers/rbm.hpp"
#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Rows of an RBM's visible units, and the weight of each. There may be none.
struct visible_data {
  std::span<const float> values;
  std::span<const float> weights;
};

struct divergence_settings {
  /// The k of CD-k.
  std::uint32_t gibbs_steps = 1;
  /// For this layer and this step.
  random_stream random{0, ""};
  /// Where the rows begin within the whole batch, and its weight.
  std::size_t first_row = 0;
  double batch_weight = 1;
};

/// Passes rows back and forth between an RBM's two sides. The loss in what it returns is the
/// squared error of the first reconstruction, summed over a row. For one thread at a time.
class gibbs_chain {
 public:
  explicit gibbs_chain(rbm machine) : machine_(machine) {}

  /// Reconstructs from the hidden units' means, so nothing is random.
  loss_totals reconstruct(std::span<const float> values, visible_data data);

  /// Overwrites `gradients` with these rows' part of the contrastive divergence gradient.
  loss_totals diverge(std::span<const float> values, visible_data data,
                      const divergence_settings& settings, std::span<float> gradients);

 private:
  loss_totals score(visible_data data, std::span<const float> reconstruction) const;

  rbm machine_;
  buffer<float> first_hidden_;
  buffer<float> hidden_;
  buffer<float> visible_;
};

/// Draws rows of hidden units around their `means`, which `out` may be. A unit's draw depends on
/// the settings, the Gibbs step (from 0), its row's place in the whole batch, and its own number.
void sample_hidden(const rbm& machine, std::span<const float> means,
                   const divergence_settings& settings, std::uint32_t gibbs_step,
                   std::span<float> out);

}  // namespace troupe::internal
