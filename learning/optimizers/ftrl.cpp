// FTRL-Proximal with a rate for each element. `n` sums the squared gradients, and `z` the
// gradients less a pull towards the values that they were taken at. A value follows from the two:
// 0 while |z| <= l1, and otherwise (sign(z) l1 - z) / ((beta + sqrt(n)) / lr + l2).

#include <algorithm>
#include <bit>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/subnormals.hpp"
#include "learning/optimizers/common_options.hpp"

namespace troupe::internal {
namespace {

namespace ftrl_keys {
constexpr auto lr = rate_option(1e-2, open_end::least);
constexpr number_option beta{"beta", "Added to the root of the sum of squares.",
                             optimizer_option_bounds, 0};
constexpr number_option l1{"l1", "The L1 penalty, which holds weak values at 0.",
                           optimizer_option_bounds, 0};
constexpr number_option l2{"l2", "The L2 penalty.", optimizer_option_bounds, 0};
}  // namespace ftrl_keys

struct ftrl_factors {
  float rate = 0;
  float beta = 0;
  float l1 = 0;
  float l2 = 0;
  float weight_decay = 0;
};

/// The rule divides by the rate, so one that a schedule has brought below this is taken as 0.
constexpr float least_scaled_ftrl_rate = 1e-20F;

/// `?:` by masks. The compiler would move arithmetic into a branch, and not vectorise the loop.
float choose(bool condition, float then, float otherwise) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(then) & mask) |
                              (std::bit_cast<std::uint32_t>(otherwise) & ~mask));
}

TROUPE_VECTORISED bool ftrl_update(ftrl_factors factors, std::size_t count,
                                   const float* __restrict gradients,
                                   const float* __restrict values, float* __restrict next_values,
                                   float* __restrict linears, float* __restrict squares) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    const float value = values[index];
    const float gradient = choose(factors.weight_decay == 0, gradients[index],
                                  gradients[index] + factors.weight_decay * value);
    // The stored z may stand for another value: a seeded or loaded one has none yet, and a
    // continued run may have other options. So it is used only where a value of 0 leaves it open.
    const float earlier_root = std::sqrt(squares[index]);
    const float earlier_divisor = (factors.beta + earlier_root) / factors.rate + factors.l2;
    const float before = choose(value == 0, linears[index],
                                -value * earlier_divisor - std::copysign(factors.l1, value));
    const float square = squares[index] + gradient * gradient;
    const float root = std::sqrt(square);
    const float pull = (root - earlier_root) / factors.rate;
    const float linear = before + gradient - pull * value;
    const float excess =
        choose(std::abs(linear) <= factors.l1, 0, std::copysign(factors.l1, linear) - linear);
    const float divisor = (factors.beta + root) / factors.rate + factors.l2;
    const float next = choose(square == 0, value, excess / divisor);
    linears[index] = linear;
    squares[index] = square;
    next_values[index] = next;
    check.see(next);
    check.see(linear);
    check.see(square);
  }
  return check.passed();
}

class ftrl final : public optimizer {
 public:
  explicit ftrl(const ftrl_factors& factors) : factors_(factors) {}

  std::vector<std::string> state_names() const override { return {"z", "n"}; }

  bool derives_values_from_state() const override { return true; }

  bool apply(const update_run& run) const override {
    const ftrl_factors factors{
        .rate = static_cast<float>(factors_.rate * run.rate_scale),
        .beta = factors_.beta,
        .l1 = static_cast<float>(factors_.l1 * run.decay_scale),
        .l2 = static_cast<float>(factors_.l2 * run.decay_scale),
        .weight_decay = static_cast<float>(factors_.weight_decay * run.decay_scale),
    };
    if (run.rate_scale < 1 && factors.rate < least_scaled_ftrl_rate) {
      std::copy_n(run.values, run.gradient.size(), run.next_values);
      return std::ranges::all_of(run.gradient, [](float one) { return std::isfinite(one); });
    }
    const subnormals_flushed flushed;
    return ftrl_update(factors, run.gradient.size(), run.gradient.data(), run.values,
                       run.next_values, run.state[0], run.state[1]);
  }

 private:
  ftrl_factors factors_;
};

std::unique_ptr<optimizer> make_ftrl(section& options) {
  const ftrl_factors factors{
      .rate = static_cast<float>(ftrl_keys::lr.read(options)),
      .beta = static_cast<float>(ftrl_keys::beta.read(options)),
      .l1 = static_cast<float>(ftrl_keys::l1.read(options)),
      .l2 = static_cast<float>(ftrl_keys::l2.read(options)),
      .weight_decay = static_cast<float>(weight_decay_option.read(options)),
  };
  if (factors.rate == 0)
    throw options.refuse(ftrl_keys::lr, "must be above 0, since ftrl divides by it");
  return std::make_unique<ftrl>(factors);
}

}  // namespace

optimizer_type ftrl_optimizer_type() {
  return {.name = "ftrl",
          .description = "FTRL-Proximal. It needs one server group.",
          .options = {ftrl_keys::lr, ftrl_keys::beta, ftrl_keys::l1, ftrl_keys::l2,
                      weight_decay_option},
          .make = make_ftrl};
}

}  // namespace troupe::internal
