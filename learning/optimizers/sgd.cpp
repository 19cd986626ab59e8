#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace sgd_keys {
constexpr auto lr = rate_option(1e-3);
constexpr number_option dampening{
    "dampening", "The share of each gradient that the velocity leaves out.", {0, 1}, 0};
constexpr boolean_option nesterov{
    "nesterov", "Nesterov's momentum. It needs a momentum and no dampening.", false};
}  // namespace sgd_keys

struct sgd_factors {
  float rate = 0;
  float weight_decay = 0;
  float momentum = 0;
  /// The share of a gradient that enters the velocity.
  float intake = 1;
  /// A step follows this mix of the gradient and the velocity, which saves the loop a branch.
  float gradient_share = 0;
  float velocity_share = 1;
};

// Both loops check only the new value, which is not finite if anything that led to it is not.

TROUPE_VECTORISED bool plain_update(sgd_factors factors, std::size_t count,
                                    const float* __restrict gradients,
                                    const float* __restrict values, float* __restrict next_values) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    next_values[index] = values[index] - factors.rate * gradient;
    check.see(next_values[index]);
  }
  return check.passed();
}

TROUPE_VECTORISED bool momentum_update(sgd_factors factors, std::size_t count,
                                       const float* __restrict gradients,
                                       const float* __restrict values,
                                       float* __restrict next_values,
                                       float* __restrict velocities) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    const float velocity = factors.momentum * velocities[index] + factors.intake * gradient;
    const float direction = factors.gradient_share * gradient + factors.velocity_share * velocity;
    velocities[index] = velocity;
    next_values[index] = values[index] - factors.rate * direction;
    check.see(next_values[index]);
  }
  return check.passed();
}

class sgd final : public optimizer {
 public:
  explicit sgd(const sgd_factors& factors) : factors_(factors) {}

  std::vector<std::string> state_names() const override {
    if (factors_.momentum == 0)
      return {};
    return {"momentum_buffer"};
  }

  bool apply(const update_run& run) const override {
    const std::size_t count = run.gradient.size();
    sgd_factors factors = factors_;
    factors.rate = static_cast<float>(factors.rate * run.rate_scale);
    factors.weight_decay = static_cast<float>(factors.weight_decay * run.decay_scale);
    if (factors.momentum == 0)
      return plain_update(factors, count, run.gradient.data(), run.values, run.next_values);
    // PyTorch starts the velocity at the first gradient, undampened.
    if (run.update_number == 1)
      factors.intake = 1;
    const subnormals_flushed flushed;
    return momentum_update(factors, count, run.gradient.data(), run.values, run.next_values,
                           run.state[0]);
  }

 private:
  sgd_factors factors_;
};

std::unique_ptr<optimizer> make_sgd(section& options) {
  sgd_factors factors;
  factors.rate = static_cast<float>(sgd_keys::lr.read(options));
  factors.weight_decay = static_cast<float>(weight_decay_option.read(options));
  factors.momentum = static_cast<float>(momentum_option.read(options));
  const double dampening = sgd_keys::dampening.read(options);
  factors.intake = static_cast<float>(1 - dampening);
  if (sgd_keys::nesterov.read(options)) {
    if (factors.momentum == 0 || dampening != 0)
      throw options.refuse(sgd_keys::nesterov, "needs a momentum above 0, and no dampening");
    factors.gradient_share = 1;
    factors.velocity_share = factors.momentum;
  }
  return std::make_unique<sgd>(factors);
}

}  // namespace

optimizer_type sgd_optimizer_type() {
  return {.name = "sgd",
          .description = "Stochastic gradient descent.",
          .options = {sgd_keys::lr, momentum_option, sgd_keys::dampening, sgd_keys::nesterov,
                      weight_decay_option},
          .make = make_sgd};
}

}  // namespace troupe::internal
