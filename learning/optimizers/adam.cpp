// Adam adds weight decay to the gradient. AdamW takes it straight from the value instead.

#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace adam_keys {
constexpr auto lr = rate_option(1e-3);
constexpr auto eps = epsilon_option(1e-8);
constexpr boolean_option amsgrad{"amsgrad",
                                 "Whether to divide by the greatest second moment so far.", false};
constexpr number_option decoupled_decay{"weight_decay",
                                        "Each step takes lr times this share of a value away.",
                                        optimizer_option_bounds, 1e-2};
}  // namespace adam_keys

/// One update's constants, worked out in double precision and rounded once, as PyTorch's are.
struct adam_factors {
  float weight_decay = 0;
  /// The share of a value that AdamW takes away.
  float shrinkage = 0;
  float mean_intake = 0;
  float square_decay = 0;
  float square_intake = 0;
  /// A reciprocal, since the divider sets the loop's pace.
  float root_correction = 0;
  float epsilon = 0;
  float step_size = 0;
};

template <bool KeepsPeaks>
[[gnu::always_inline]] inline bool adam_loop(adam_factors factors, std::size_t count,
                                             const float* __restrict gradients,
                                             const float* __restrict values,
                                             float* __restrict next_values, float* __restrict means,
                                             float* __restrict squares, float* __restrict peaks) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float value = values[index];
    const float gradient = gradients[index] + factors.weight_decay * value;
    const float mean = means[index] + factors.mean_intake * (gradient - means[index]);
    float square =
        factors.square_decay * squares[index] + factors.square_intake * gradient * gradient;
    means[index] = mean;
    squares[index] = square;
    // A gradient or mean that is not finite shows in the new value, but an infinite square
    // divides away.
    check.see(square);
    if constexpr (KeepsPeaks) {
      const float peak = peaks[index];
      square = peaks[index] = peak > square ? peak : square;
    }
    const float scale = std::sqrt(square) * factors.root_correction + factors.epsilon;
    const float next = value - (factors.step_size * mean / scale + factors.shrinkage * value);
    next_values[index] = next;
    check.see(next);
  }
  return check.passed();
}

/// `peaks` is null without `amsgrad`.
TROUPE_VECTORISED bool adam_update(adam_factors factors, const update_run& run, float* peaks) {
  if (peaks == nullptr) {
    return adam_loop<false>(factors, run.gradient.size(), run.gradient.data(), run.values,
                            run.next_values, run.state[0], run.state[1], nullptr);
  }
  return adam_loop<true>(factors, run.gradient.size(), run.gradient.data(), run.values,
                         run.next_values, run.state[0], run.state[1], peaks);
}

class adam final : public optimizer {
 public:
  adam(section& options, bool decoupled)
      : rate_(adam_keys::lr.read(options)),
        betas_(read_betas(options)),
        epsilon_(adam_keys::eps.read(options)),
        weight_decay_((decoupled ? adam_keys::decoupled_decay : weight_decay_option).read(options)),
        amsgrad_(adam_keys::amsgrad.read(options)),
        decoupled_(decoupled) {}

  std::vector<std::string> state_names() const override {
    if (amsgrad_)
      return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
    return {"exp_avg", "exp_avg_sq"};
  }

  bool assumes_filled(std::string_view state_name) const override {
    return state_name.ends_with("exp_avg_sq");
  }

  bool apply(const update_run& run) const override {
    const auto number = static_cast<double>(run.update_number);
    const double rate = rate_ * run.rate_scale;
    const double weight_decay = weight_decay_ * run.decay_scale;
    const adam_factors factors{
        .weight_decay = static_cast<float>(decoupled_ ? 0 : weight_decay),
        .shrinkage = static_cast<float>(decoupled_ ? rate * weight_decay : 0),
        .mean_intake = static_cast<float>(1 - betas_[0]),
        .square_decay = static_cast<float>(betas_[1]),
        .square_intake = static_cast<float>(1 - betas_[1]),
        .root_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(betas_[1], number))),
        .epsilon = static_cast<float>(epsilon_),
        .step_size = static_cast<float>(rate / (1 - std::pow(betas_[0], number))),
    };
    const subnormals_flushed flushed;
    return adam_update(factors, run, amsgrad_ ? run.state[2] : nullptr);
  }

 private:
  double rate_;
  std::vector<double> betas_;
  double epsilon_;
  double weight_decay_;
  bool amsgrad_;
  bool decoupled_;
};

std::unique_ptr<optimizer> make_adam(section& options) {
  return std::make_unique<adam>(options, false);
}

std::unique_ptr<optimizer> make_adamw(section& options) {
  return std::make_unique<adam>(options, true);
}

}  // namespace

optimizer_type adam_optimizer_type() {
  return {.name = "adam",
          .description = "Adam.",
          .options = {adam_keys::lr, betas_option, adam_keys::eps, adam_keys::amsgrad,
                      weight_decay_option},
          .make = make_adam};
}

optimizer_type adamw_optimizer_type() {
  return {.name = "adamw",
          .description = "Adam with decoupled weight decay.",
          .options = {adam_keys::lr, betas_option, adam_keys::eps, adam_keys::amsgrad,
                      adam_keys::decoupled_decay},
          .make = make_adamw};
}

}  // namespace troupe::internal
