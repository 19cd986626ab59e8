#include <cmath>

#include "learning/kernels/subnormals.hpp"
#include "learning/kernels/vectorised.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {
namespace {

/// One update's constants, worked out in double precision and rounded once, as PyTorch's are.
struct adam_factors {
  float weight_decay = 0;
  float mean_intake = 0;
  float square_decay = 0;
  float square_intake = 0;
  float root_correction = 0;
  float epsilon = 0;
  float step_size = 0;
};

TROUPE_VECTORISED bool adam_update(adam_factors factors, std::size_t count,
                                   const float* __restrict gradients,
                                   const float* __restrict values, float* __restrict next_values,
                                   float* __restrict means, float* __restrict squares) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    const float mean = means[index] + factors.mean_intake * (gradient - means[index]);
    const float square =
        factors.square_decay * squares[index] + factors.square_intake * gradient * gradient;
    const float scale = std::sqrt(square) / factors.root_correction + factors.epsilon;
    const float next = values[index] - factors.step_size * mean / scale;
    means[index] = mean;
    squares[index] = square;
    next_values[index] = next;
    // A gradient or mean that is not finite shows in the new value, but an infinite square
    // divides away.
    check.see(next);
    check.see(square);
  }
  return check.passed();
}

class adam final : public optimizer {
 public:
  explicit adam(section& options)
      : rate_(options.number("lr", optimizer_option_bounds, 1e-3)),
        betas_(options.numbers("betas", 2, {0, 1}, std::vector{0.9, 0.999})),
        epsilon_(options.number("eps", optimizer_option_bounds, 1e-8)),
        weight_decay_(options.number("weight_decay", optimizer_option_bounds, 0)) {
    if (betas_[0] == 1 || betas_[1] == 1)
      throw options.refuse("betas", "each must be below 1");
  }

  std::vector<std::string> state_names() const override { return {"exp_avg", "exp_avg_sq"}; }

  bool apply(const update_run& run) const override {
    const auto number = static_cast<double>(run.update_number);
    const adam_factors factors{
        .weight_decay = static_cast<float>(weight_decay_ * run.decay_scale),
        .mean_intake = static_cast<float>(1 - betas_[0]),
        .square_decay = static_cast<float>(betas_[1]),
        .square_intake = static_cast<float>(1 - betas_[1]),
        .root_correction = static_cast<float>(std::sqrt(1 - std::pow(betas_[1], number))),
        .epsilon = static_cast<float>(epsilon_),
        .step_size = static_cast<float>(rate_ * run.rate_scale / (1 - std::pow(betas_[0], number))),
    };
    const subnormals_flushed flushed;
    return adam_update(factors, run.gradient.size(), run.gradient.data(), run.values,
                       run.next_values, run.state[0], run.state[1]);
  }

 private:
  double rate_;
  std::vector<double> betas_;
  double epsilon_;
  double weight_decay_;
};

}  // namespace

std::unique_ptr<optimizer> make_adam(section& options) {
  return std::make_unique<adam>(options);
}

}  // namespace troupe::internal
