#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace adagrad_keys {
constexpr auto lr = rate_option(1e-2);
constexpr number_option lr_decay{"lr_decay",
                                 "Divides the rate by 1 plus this times the updates so far.",
                                 optimizer_option_bounds, 0};
constexpr number_option initial_sum{
    "initial_accumulator_value", "What the sum of squares starts as.", optimizer_option_bounds, 0};
constexpr auto eps = epsilon_option(1e-10);
}  // namespace adagrad_keys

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
      : rate_(adagrad_keys::lr.read(options)),
        rate_decay_(adagrad_keys::lr_decay.read(options)),
        weight_decay_(weight_decay_option.read(options)),
        initial_sum_(adagrad_keys::initial_sum.read(options)),
        epsilon_(adagrad_keys::eps.read(options)) {}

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

std::unique_ptr<optimizer> make_adagrad(section& options) {
  return std::make_unique<adagrad>(options);
}

}  // namespace

optimizer_type adagrad_optimizer_type() {
  return {.name = "adagrad",
          .description = "Adagrad.",
          .options = {adagrad_keys::lr, adagrad_keys::lr_decay, adagrad_keys::initial_sum,
                      adagrad_keys::eps, weight_decay_option},
          .make = make_adagrad};
}

}  // namespace troupe::internal
