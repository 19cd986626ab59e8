#include <algorithm>
#include <deque>
#include <mutex>

#include "config/part.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {

/// Each function is defined in the file of its optimizer's name, and that of adamw in adam.cpp.
static std::vector<optimizer_type> list_optimizers() {
  std::vector<optimizer_type> types;
  TROUPE_ADD_PART(types, adadelta_optimizer_type);
  TROUPE_ADD_PART(types, adagrad_optimizer_type);
  TROUPE_ADD_PART(types, adam_optimizer_type);
  TROUPE_ADD_PART(types, adamax_optimizer_type);
  TROUPE_ADD_PART(types, adamw_optimizer_type);
  TROUPE_ADD_PART(types, ftrl_optimizer_type);
  TROUPE_ADD_PART(types, rmsprop_optimizer_type);
  TROUPE_ADD_PART(types, sgd_optimizer_type);
  return types;
}

namespace {

constexpr selector_option optimizer_selector{"type", "The update rule.",
                                             [] { return parts_of(built_in_optimizers()); },
                                             presence::required, own_types::allowed};

struct optimizer_registry {
  std::mutex lock;
  std::vector<optimizer_type> types = list_optimizers();
  /// What the names of registered types view.
  std::deque<std::string> names;
};

/// Made on first use, since a program may register its types before `main`.
optimizer_registry& known_optimizers() {
  static optimizer_registry registry;
  return registry;
}

optimizer_type choose_optimizer(section& options) {
  optimizer_registry& registry = known_optimizers();
  const std::lock_guard guard(registry.lock);
  return choose_type(options, optimizer_selector, registry.types);
}

}  // namespace

constinit const object_option optimizer_option{
    "optimizer",
    "How gradients change values. Types, options and defaults are PyTorch's, which lacks ftrl.",
    {optimizer_selector}};

std::span<const optimizer_type> built_in_optimizers() {
  static const std::vector<optimizer_type> all = list_optimizers();
  return all;
}

void register_optimizer_type(std::string name, optimizer_maker make) {
  if (name.empty() || !make)
    throw bad_input("cannot register the optimizer '{}': give a name and a function", name);
  optimizer_registry& registry = known_optimizers();
  const std::lock_guard guard(registry.lock);
  if (std::ranges::count(registry.types, name, &optimizer_type::name) > 0)
    throw bad_input("cannot register the optimizer '{}': the name is taken; choose another", name);
  registry.types.push_back(
      {.name = registry.names.emplace_back(std::move(name)), .make = std::move(make)});
}

std::unique_ptr<optimizer> make_optimizer(section& options) {
  const optimizer_type type = choose_optimizer(options);
  std::unique_ptr<optimizer> made = type.make(options);
  if (!made)
    throw options.refuse(optimizer_selector,
                         fmt::format("the function registered for '{}' returned null; "
                                     "it must return an optimizer or throw",
                                     type.name));
  options.finish();
  return made;
}

}  // namespace troupe::internal
