#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {
namespace {

struct adagrad_factors {
  float rate = 0;
  float weight_decay = 0;
  float initial_sum = 0;
  float epsilon = 0;
};

TROUPE_VECTORISED bool adagrad_update(adagrad_factors factors, std::size_t count,
                                      const float* __restrict gradients,
                                      const float* __restrict values, float* __restrict next_values,
                                      float* __restrict sums) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index] + factors.weight_decay * values[index];
    // State starts as zeros, and a table's rows start at any update. A sum never falls, so only
    // a new one is below the initial value.
    const float before = sums[index] < factors.initial_sum ? factors.initial_sum : sums[index];
    const float sum = before + gradient * gradient;
    const float next = values[index] - factors.rate * gradient / (std::sqrt(sum) + factors.epsilon);
    sums[index] = sum;
    next_values[index] = next;
    check.see(next);
    check.see(sum);
  }
  return check.passed();
}

class adagrad final : public optimizer {
 public:
  explicit adagrad(section& options)
      : rate_(options.number("lr", optimizer_option_bounds, 1e-2)),
        rate_decay_(options.number("lr_decay", optimizer_option_bounds, 0)),
        weight_decay_(options.number("weight_decay", optimizer_option_bounds, 0)),
        initial_sum_(options.number("initial_accumulator_value", optimizer_option_bounds, 0)),
        epsilon_(options.number("eps", optimizer_option_bounds, 1e-10)) {}

  std::vector<std::string> state_names() const override { return {"sum"}; }

  bool apply(const update_run& run) const override {
    const auto earlier = static_cast<double>(run.update_number - 1);
    const adagrad_factors factors{
        .rate = static_cast<float>(rate_ * run.rate_scale / (1 + earlier * rate_decay_)),
        .weight_decay = static_cast<float>(weight_decay_ * run.decay_scale),
        .initial_sum = static_cast<float>(initial_sum_),
        .epsilon = static_cast<float>(epsilon_),
    };
    const subnormals_flushed flushed;
    return adagrad_update(factors, run.gradient.size(), run.gradient.data(), run.values,
                          run.next_values, run.state[0]);
  }

 private:
  double rate_;
  double rate_decay_;
  double weight_decay_;
  double initial_sum_;
  double epsilon_;
};

}  // namespace

std::unique_ptr<optimizer> make_adagrad(section& options) {
  return std::make_unique<adagrad>(options);
}

}  // namespace troupe::internal
