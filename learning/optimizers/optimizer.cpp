#include "learning/optimizers/optimizer.hpp"

#include <array>
#include <string_view>

#include "learning/layers/choose_type.hpp"

namespace troupe::internal {

using optimizer_maker = decltype(make_optimizer);

// Each is defined in the file of its name.
optimizer_maker make_adagrad, make_adam, make_ftrl, make_sgd;

std::unique_ptr<optimizer> make_optimizer(section& options) {
  struct optimizer_type {
    std::string_view name;
    optimizer_maker* make;
  };
  static constexpr std::array types{
      optimizer_type{"adagrad", make_adagrad},
      optimizer_type{"adam", make_adam},
      optimizer_type{"ftrl", make_ftrl},
      optimizer_type{"sgd", make_sgd},
  };
  std::unique_ptr<optimizer> made = choose_type(options, "type", types).make(options);
  options.finish();
  return made;
}

}  // namespace troupe::internal
