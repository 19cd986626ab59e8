#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace adamax_keys {
constexpr auto lr = rate_option(2e-3);
constexpr auto eps = epsilon_option(1e-8);
}  // namespace adamax_keys

struct adamax_factors {
  float weight_decay = 0;
  float mean_intake = 0;
  float peak_decay = 0;
  float epsilon = 0;
  float step_size = 0;
};

TROUPE_VECTORISED bool adamax_update(adamax_factors factors, std::size_t count,
                                     const float* __restrict gradients,
                                     const float* __restrict values, float* __restrict next_values,
                                     float* __restrict means, float* __restrict peaks) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    const float mean = means[index] + factors.mean_intake * (gradient - means[index]);
    const float faded = factors.peak_decay * peaks[index];
    const float size = std::abs(gradient) + factors.epsilon;
    const float peak = faded > size ? faded : size;
    const float next = values[index] - factors.step_size * mean / peak;
    means[index] = mean;
    peaks[index] = peak;
    next_values[index] = next;
    check.see(next);
    check.see(peak);
  }
  return check.passed();
}

class adamax final : public optimizer {
 public:
  explicit adamax(section& options)
      : rate_(adamax_keys::lr.read(options)),
        betas_(read_betas(options)),
        epsilon_(adamax_keys::eps.read(options)),
        weight_decay_(weight_decay_option.read(options)) {}

  std::vector<std::string> state_names() const override { return {"exp_avg", "exp_inf"}; }

  bool apply(const update_run& run) const override {
    const auto number = static_cast<double>(run.update_number);
    const adamax_factors factors{
        .weight_decay = static_cast<float>(weight_decay_ * run.decay_scale),
        .mean_intake = static_cast<float>(1 - betas_[0]),
        .peak_decay = static_cast<float>(betas_[1]),
        .epsilon = static_cast<float>(epsilon_),
        .step_size = static_cast<float>(rate_ * run.rate_scale / (1 - std::pow(betas_[0], number))),
    };
    const subnormals_flushed flushed;
    return adamax_update(factors, run.gradient.size(), run.gradient.data(), run.values,
                         run.next_values, run.state[0], run.state[1]);
  }

 private:
  double rate_;
  std::vector<double> betas_;
  double epsilon_;
  double weight_decay_;
};

std::unique_ptr<optimizer> make_adamax(section& options) {
  return std::make_unique<adamax>(options);
}

}  // namespace

optimizer_type adamax_optimizer_type() {
  return {.name = "adamax",
          .description = "Adam with the infinity norm.",
          .options = {adamax_keys::lr, betas_option, adamax_keys::eps, weight_decay_option},
          .make = make_adamax};
}

}  // namespace troupe::internal
