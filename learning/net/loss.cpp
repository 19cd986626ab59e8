#include "learning/net/loss.hpp"

#include <array>

#include "learning/layers/choose_type.hpp"

namespace troupe::internal {

using loss_maker = decltype(make_loss);

// Each is defined in the file of its name.
loss_maker make_cross_entropy;

std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output) {
  struct loss_type {
    std::string_view name;
    loss_maker* make;
  };
  static constexpr std::array types{
      loss_type{"cross_entropy", make_cross_entropy},
  };
  return choose_type(model, "loss", types).make(model, output);
}

}  // namespace troupe::internal
