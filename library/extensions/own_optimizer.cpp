// Puts a program's own optimizers behind the internal interface.

#include <algorithm>
#include <troupe/optimizer.hpp>

#include "learning/kernels/elementwise.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/storage/checkpoint.hpp"
#include "library/extensions/own_code.hpp"
#include "library/extensions/tensor_names.hpp"

namespace troupe::internal {
namespace {

class own_optimizer final : public optimizer {
 public:
  own_optimizer(std::string whose, std::unique_ptr<troupe::optimizer> own,
                std::vector<std::string> state_names)
      : whose_(std::move(whose)), own_(std::move(own)), state_names_(std::move(state_names)) {}

  std::vector<std::string> state_names() const override { return state_names_; }

  bool apply(const update_run& run) const override {
    const std::span values(run.next_values, run.gradient.size());
    std::copy_n(run.values, values.size(), values.begin());
    // A table's every row comes here, so the memory is kept.
    thread_local std::vector<std::span<float>> state;
    state.clear();
    for (float* const field : run.state)
      state.emplace_back(field, values.size());
    call_own_code(whose_, [&] {
      own_->apply(
          {run.update_number, run.rate_scale, run.decay_scale, run.gradient, values, state});
    });
    return all_finite(run.gradient) && all_finite(values) && std::ranges::all_of(state, all_finite);
  }

 private:
  std::string whose_;
  std::unique_ptr<troupe::optimizer> own_;
  std::vector<std::string> state_names_;
};

}  // namespace
}  // namespace troupe::internal

namespace troupe {

void register_optimizer(const std::string& name, optimizer_maker make) {
  internal::require_registrable("optimizer", name, make != nullptr);
  internal::register_optimizer_type(name, [make = std::move(make)](internal::section& options) {
    std::unique_ptr<optimizer> own = internal::make_own_part(make, options);
    const std::string whose = internal::name_own_part(options);
    auto names = internal::call_own_code(whose, [&] { return own->state_names(); });
    internal::require_tensor_names(whose, "state", names, {std::string(internal::values_field)});
    return std::make_unique<internal::own_optimizer>(whose, std::move(own), std::move(names));
  });
}

}  // namespace troupe
