#include "learning/net/rbm_chain.hpp"

#include <algorithm>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/series.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void draw_binary(random_stream random, const float* means, float* out,
                                   std::size_t count) {
  for (std::size_t unit = 0; unit < count; ++unit)
    out[unit] = random.uniform(unit) < means[unit] ? 1.0F : 0.0F;
}

void draw_gaussian(random_stream random, const float* means, float* out, std::size_t count) {
  for (std::size_t unit = 0; unit < count; ++unit) {
    const std::uint64_t bits = random.bits(unit);
    out[unit] = means[unit] + normal_from_words(static_cast<std::uint32_t>(bits >> 32U),
                                                static_cast<std::uint32_t>(bits), 1);
  }
}

/// Multiplies each row by its weight's share of `total`.
void scale_to_shares(std::span<float> rows, std::span<const float> weights, double total,
                     double sign = 1) {
  const std::size_t width = rows.size() / weights.size();
  for (std::size_t row = 0; row < weights.size(); ++row) {
    const auto factor = static_cast<float>(sign * share_of_batch(weights[row], total));
    for (float& value : rows.subspan(row * width, width))
      value *= factor;
  }
}

}  // namespace

void sample_hidden(const rbm& machine, std::span<const float> means,
                   const divergence_settings& settings, std::uint32_t gibbs_step,
                   std::span<float> out) {
  const random_stream random = settings.random.branch(gibbs_step);
  for (std::size_t row = 0; row < means.size() / machine.hidden; ++row) {
    const random_stream own = random.branch(settings.first_row + row);
    const std::size_t first = row * machine.hidden;
    if (machine.is_gaussian)
      draw_gaussian(own, &means[first], &out[first], machine.hidden);
    else
      draw_binary(own, &means[first], &out[first], machine.hidden);
  }
}

loss_totals gibbs_chain::reconstruct(std::span<const float> values, visible_data data) {
  if (data.weights.empty())
    return {};
  const std::span<float> hidden = hidden_.room_for(data.weights.size() * machine_.hidden);
  const std::span<float> visible = visible_.room_for(data.values.size());
  machine_.hidden_means(values, data.values, hidden);
  machine_.visible_means(values, hidden, visible);
  return score(data, visible);
}

loss_totals gibbs_chain::diverge(std::span<const float> values, visible_data data,
                                 const divergence_settings& settings, std::span<float> gradients) {
  if (data.weights.empty()) {
    std::ranges::fill(gradients, 0.0F);
    return {};
  }
  const std::span<float> first = first_hidden_.room_for(data.weights.size() * machine_.hidden);
  const std::span<float> hidden = hidden_.room_for(first.size());
  const std::span<float> visible = visible_.room_for(data.values.size());
  loss_totals totals;
  machine_.hidden_means(values, data.values, first);
  for (std::uint32_t step = 0; step < settings.gibbs_steps; ++step) {
    sample_hidden(machine_, step == 0 ? first : hidden, settings, step, hidden);
    machine_.visible_means(values, hidden, visible);
    machine_.hidden_means(values, visible, hidden);
    if (step == 0)
      totals = score(data, visible);
  }

  // With each row's share, and the data's sign, in the hidden factors, the rest is sums.
  scale_to_shares(hidden, data.weights, settings.batch_weight);
  scale_to_shares(first, data.weights, settings.batch_weight, -1);
  multiply(machine_.hidden_rows(hidden).transposed(), machine_.visible_rows(visible),
           machine_.weight(gradients));
  multiply(machine_.hidden_rows(first).transposed(), machine_.visible_rows(data.values),
           machine_.weight(gradients), {product_mode::accumulate});
  std::ranges::transform(hidden, first, hidden.begin(), std::plus{});
  sum_rows(hidden, machine_.bias(gradients));
  std::ranges::transform(visible, data.values, visible.begin(), std::minus{});
  scale_to_shares(visible, data.weights, settings.batch_weight);
  sum_rows(visible, machine_.visible_bias(gradients));
  return totals;
}

loss_totals gibbs_chain::score(visible_data data, std::span<const float> reconstruction) const {
  loss_totals totals{.rows = static_cast<double>(data.weights.size())};
  for (std::size_t row = 0; row < data.weights.size(); ++row) {
    if (data.weights[row] == 0)
      continue;
    double sum = 0;
    for (std::size_t at = row * machine_.visible; at < (row + 1) * machine_.visible; ++at) {
      const double residual = reconstruction[at] - data.values[at];
      sum += residual * residual;
    }
    totals.loss += data.weights[row] * sum;
    totals.weight += data.weights[row];
  }
  totals.heads.push_back({totals.loss, totals.weight});
  return totals;
}

}  // namespace troupe::internal
