#include "config/part.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {

/// Each is defined in the file of its name.
std::vector<loss_type> loss_types() {
  std::vector<loss_type> types;
  TROUPE_ADD_PART(types, binary_cross_entropy_loss);
  TROUPE_ADD_PART(types, cross_entropy_loss);
  TROUPE_ADD_PART(types, in_batch_softmax_loss);
  TROUPE_ADD_PART(types, mse_loss);
  TROUPE_ADD_PART(types, reconstruction_loss);
  return types;
}

namespace {

constexpr selector_option loss_key{
    "loss", "What training minimises, as a weighted mean over a batch's rows.",
    [] { return parts_of(loss_types()); }};

}  // namespace

constinit const option_group loss_keys{loss_key};

std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output,
                                         std::span<const source> sources) {
  return choose_type(model, loss_key, loss_types()).make(model, output, sources);
}

label_kind labels_of(section model) {
  if (section copy = model; !copy.has(loss_key) && (!copy.has("layers") || copy.has("tasks")))
    return label_kind::inferred;
  return choose_type(model, loss_key, loss_types()).labels(model);
}

void require_one_output(section& model, const layer_input& output) {
  if (output.row_shape != shape{1}) {
    throw model.refuse(
        loss_key, fmt::format("{} needs rows of shape [1], but the last layer, '{}', gives {}; end "
                              "with a layer of 1 unit, or use cross_entropy for a logit a class",
                              model.text(loss_key), output.name, format_shape(output.row_shape)));
  }
}

}  // namespace troupe::internal
