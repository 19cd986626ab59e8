#include "learning/optimizers/optimizer.hpp"

#include <algorithm>
#include <mutex>

#include "learning/base/choose_type.hpp"

namespace troupe::internal {

// Each is defined in the file of its name, and adamw with adam.
decltype(make_optimizer) make_adadelta, make_adagrad, make_adam, make_adamax, make_adamw, make_ftrl,
    make_rmsprop, make_sgd;

namespace {

struct optimizer_type {
  std::string name;
  optimizer_maker make;
};

struct optimizer_registry {
  std::mutex lock;
  std::vector<optimizer_type> types{
      {"adadelta", make_adadelta}, {"adagrad", make_adagrad}, {"adam", make_adam},
      {"adamax", make_adamax},     {"adamw", make_adamw},     {"ftrl", make_ftrl},
      {"rmsprop", make_rmsprop},   {"sgd", make_sgd},
  };
};

/// Made on first use, since a program may register its types before `main`.
optimizer_registry& known_optimizers() {
  static optimizer_registry registry;
  return registry;
}

optimizer_type choose_optimizer(section& options) {
  optimizer_registry& registry = known_optimizers();
  const std::lock_guard guard(registry.lock);
  return choose_type(options, "type", registry.types);
}

}  // namespace

std::vector<double> read_betas(section& options) {
  std::vector<double> betas = options.numbers("betas", 2, {0, 1}, std::vector{0.9, 0.999});
  if (betas[0] == 1 || betas[1] == 1)
    throw options.refuse("betas", "each must be below 1");
  return betas;
}

void register_optimizer_type(std::string name, optimizer_maker make) {
  if (name.empty() || !make)
    throw bad_input("cannot register the optimizer '{}': give a name and a function", name);
  optimizer_registry& registry = known_optimizers();
  const std::lock_guard guard(registry.lock);
  if (std::ranges::count(registry.types, name, &optimizer_type::name) > 0)
    throw bad_input("cannot register the optimizer '{}': the name is taken; choose another", name);
  registry.types.push_back({std::move(name), std::move(make)});
}

std::unique_ptr<optimizer> make_optimizer(section& options) {
  const optimizer_type type = choose_optimizer(options);
  std::unique_ptr<optimizer> made = type.make(options);
  if (!made)
    throw options.refuse("type", fmt::format("the function registered for '{}' returned null; "
                                             "it must return an optimizer or throw",
                                             type.name));
  options.finish();
  return made;
}

}  // namespace troupe::internal
