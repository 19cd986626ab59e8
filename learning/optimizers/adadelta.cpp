#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace adadelta_keys {
constexpr auto lr = rate_option(1);
constexpr number_option rho{"rho", "The decay of the running averages.", {0, 1}, 0.9};
constexpr auto eps = epsilon_option(1e-6);
}  // namespace adadelta_keys

struct adadelta_factors {
  float rate = 0;
  float weight_decay = 0;
  float decay = 0;
  float intake = 0;
  float epsilon = 0;
};

TROUPE_VECTORISED bool adadelta_update(adadelta_factors factors, std::size_t count,
                                       const float* __restrict gradients,
                                       const float* __restrict values,
                                       float* __restrict next_values, float* __restrict squares,
                                       float* __restrict delta_squares) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    const float square = factors.decay * squares[index] + factors.intake * gradient * gradient;
    const float delta = std::sqrt(delta_squares[index] + factors.epsilon) /
                        std::sqrt(square + factors.epsilon) * gradient;
    const float delta_square =
        factors.decay * delta_squares[index] + factors.intake * delta * delta;
    const float next = values[index] - factors.rate * delta;
    squares[index] = square;
    delta_squares[index] = delta_square;
    next_values[index] = next;
    check.see(next);
    check.see(square);
    check.see(delta_square);
  }
  return check.passed();
}

class adadelta final : public optimizer {
 public:
  explicit adadelta(section& options)
      : rate_(adadelta_keys::lr.read(options)),
        decay_(adadelta_keys::rho.read(options)),
        epsilon_(adadelta_keys::eps.read(options)),
        weight_decay_(weight_decay_option.read(options)) {}

  std::vector<std::string> state_names() const override { return {"square_avg", "acc_delta"}; }

  bool apply(const update_run& run) const override {
    const adadelta_factors factors{
        .rate = static_cast<float>(rate_ * run.rate_scale),
        .weight_decay = static_cast<float>(weight_decay_ * run.decay_scale),
        .decay = static_cast<float>(decay_),
        .intake = static_cast<float>(1 - decay_),
        .epsilon = static_cast<float>(epsilon_),
    };
    const subnormals_flushed flushed;
    return adadelta_update(factors, run.gradient.size(), run.gradient.data(), run.values,
                           run.next_values, run.state[0], run.state[1]);
  }

 private:
  double rate_;
  double decay_;
  double epsilon_;
  double weight_decay_;
};

std::unique_ptr<optimizer> make_adadelta(section& options) {
  return std::make_unique<adadelta>(options);
}

}  // namespace

optimizer_type adadelta_optimizer_type() {
  return {
      .name = "adadelta",
      .description = "Adadelta.",
      .options = {adadelta_keys::lr, adadelta_keys::rho, adadelta_keys::eps, weight_decay_option},
      .make = make_adadelta};
}

}  // namespace troupe::internal
