#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace rmsprop_keys {
constexpr auto lr = rate_option(1e-2);
constexpr number_option alpha{"alpha", "The decay of the mean square.", {0, 1}, 0.99};
constexpr auto eps = epsilon_option(1e-8);
constexpr boolean_option centered{
    "centered", "Whether to divide by the deviation, and not the root mean square.", false};
}  // namespace rmsprop_keys

struct rmsprop_factors {
  float rate = 0;
  float weight_decay = 0;
  float decay = 0;
  float intake = 0;
  float epsilon = 0;
  float momentum = 0;
};

template <bool HasMomentum, bool IsCentered>
[[gnu::always_inline]] inline bool rmsprop_loop(
    rmsprop_factors factors, std::size_t count, const float* __restrict gradients,
    const float* __restrict values, float* __restrict next_values, float* __restrict squares,
    float* __restrict velocities, float* __restrict means) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    float square = factors.decay * squares[index] + factors.intake * gradient * gradient;
    squares[index] = square;
    check.see(square);
    if constexpr (IsCentered) {
      means[index] += factors.intake * (gradient - means[index]);
      // Under a steady gradient the difference is rounding error, of either sign.
      square = std::abs(square - means[index] * means[index]);
    }
    float direction = gradient / (std::sqrt(square) + factors.epsilon);
    if constexpr (HasMomentum)
      direction = velocities[index] = factors.momentum * velocities[index] + direction;
    next_values[index] = values[index] - factors.rate * direction;
    check.see(next_values[index]);
  }
  return check.passed();
}

/// `velocities` is null without momentum, and `means` unless it is centered.
TROUPE_VECTORISED bool rmsprop_update(rmsprop_factors factors, const update_run& run,
                                      float* velocities, float* means) {
  const std::size_t count = run.gradient.size();
  const float* const gradients = run.gradient.data();
  float* const next = run.next_values;
  float* const squares = run.state[0];
  if (velocities == nullptr && means == nullptr)
    return rmsprop_loop<false, false>(factors, count, gradients, run.values, next, squares, {}, {});
  if (velocities == nullptr)
    return rmsprop_loop<false, true>(factors, count, gradients, run.values, next, squares, {},
                                     means);
  if (means == nullptr)
    return rmsprop_loop<true, false>(factors, count, gradients, run.values, next, squares,
                                     velocities, {});
  return rmsprop_loop<true, true>(factors, count, gradients, run.values, next, squares, velocities,
                                  means);
}

class rmsprop final : public optimizer {
 public:
  explicit rmsprop(section& options)
      : rate_(rmsprop_keys::lr.read(options)),
        decay_(rmsprop_keys::alpha.read(options)),
        epsilon_(rmsprop_keys::eps.read(options)),
        weight_decay_(weight_decay_option.read(options)),
        momentum_(momentum_option.read(options)),
        centered_(rmsprop_keys::centered.read(options)) {}

  std::vector<std::string> state_names() const override {
    std::vector<std::string> names{"square_avg"};
    if (momentum_ > 0)
      names.emplace_back("momentum_buffer");
    if (centered_)
      names.emplace_back("grad_avg");
    return names;
  }

  bool apply(const update_run& run) const override {
    const rmsprop_factors factors{
        .rate = static_cast<float>(rate_ * run.rate_scale),
        .weight_decay = static_cast<float>(weight_decay_ * run.decay_scale),
        .decay = static_cast<float>(decay_),
        .intake = static_cast<float>(1 - decay_),
        .epsilon = static_cast<float>(epsilon_),
        .momentum = static_cast<float>(momentum_),
    };
    const subnormals_flushed flushed;
    return rmsprop_update(factors, run, momentum_ > 0 ? run.state[1] : nullptr,
                          centered_ ? run.state.back() : nullptr);
  }

 private:
  double rate_;
  double decay_;
  double epsilon_;
  double weight_decay_;
  double momentum_;
  bool centered_;
};

std::unique_ptr<optimizer> make_rmsprop(section& options) {
  return std::make_unique<rmsprop>(options);
}

}  // namespace

optimizer_type rmsprop_optimizer_type() {
  return {.name = "rmsprop",
          .description = "RMSprop.",
          .options = {rmsprop_keys::lr, rmsprop_keys::alpha, rmsprop_keys::eps, momentum_option,
                      rmsprop_keys::centered, weight_decay_option},
          .make = make_rmsprop};
}

}  // namespace troupe::internal
