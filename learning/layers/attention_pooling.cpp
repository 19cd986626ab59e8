#include <algorithm>

#include "learning/kernels/attention.hpp"
#include "learning/layers/table_options.hpp"

namespace troupe::internal {
namespace {

namespace attention_keys {
constexpr integer_option dim{"dim",
                             "The values of a table row, and of the query. By default those of "
                             "its feature or a table that it shares, or else the query's.",
                             {1, most_table_dim},
                             optional_key};
constexpr integer_option units{
    "units", "The units of the hidden layer that scores a key.", {1, 4096}, 32};
constexpr auto score_tensor =
    tensor_option("score", "The weights from the hidden layer to a score.");
constexpr auto parameters = parameters_option({weight_tensor, bias_tensor, score_tensor});
}  // namespace attention_keys

/// The table rows of its first input's keys, pooled by how each bears on its second, the query.
class attention_pooling_layer final : public layer {
 public:
  attention_pooling_layer(const layer_table& table, std::int64_t units, std::size_t places)
      : table_(table), units_(units), places_(places), kernel_(table.dim, units) {}

  layer_traits traits() const override {
    const auto dim = static_cast<std::int64_t>(table_.dim);
    layer_traits traits{
        .output = {dim}, .parameters = weight_and_bias({units_, 3 * dim}, true), .table = table_};
    traits.parameters.push_back(weight_and_bias({1, units_}, false).front());
    traits.parameters.back().name = attention_keys::score_tensor.key;
    traits.working_values = places_ * kernel_.values_per_key();
    return traits;
  }

  void forward(const layer_pass& pass) override { kernel_.forward(inputs_of(pass), pass.output); }

  void backward(const layer_pass& pass) override {
    kernel_.backward(inputs_of(pass), pass.output_gradient, pass.gradients,
                     pass.input_gradients[1]);
  }

 private:
  static attention_inputs inputs_of(const layer_pass& pass) {
    return {*pass.keys, pass.table, pass.inputs[1], pass.values, pass.factors};
  }

  layer_table table_;
  std::int64_t units_;
  std::size_t places_;
  attention kernel_;
};

std::unique_ptr<layer> make_attention_pooling(section& options,
                                              std::span<const layer_input> inputs) {
  if (inputs.size() != 2 || inputs[0].kind != source_kind::keys ||
      inputs[1].kind == source_kind::keys) {
    throw options.refuse("inputs",
                         "attention_pooling takes a source of keys, such as a sequence, and then "
                         "the query, such as the embedding of the item to be scored");
  }
  const layer_input& query = inputs[1];
  const auto width = static_cast<std::int64_t>(element_count(query.row_shape));
  const std::int64_t dim =
      attention_keys::dim.read(options, inputs[0].dim.value_or(std::min(width, most_table_dim)));
  if (width != dim || query.row_shape.back() != dim) {
    throw options.refuse(
        "inputs", fmt::format("the query must be as wide as a table row, [{}], but '{}' gives {}; "
                              "put a linear layer between them",
                              dim, query.name, format_shape(query.row_shape)));
  }
  const std::int64_t units = attention_keys::units.read(options);
  return std::make_unique<attention_pooling_layer>(read_table(options, dim, init_std_option), units,
                                                   element_count(inputs[0].row_shape));
}

}  // namespace

layer_type attention_pooling_layer_type() {
  return {
      .name = "attention_pooling",
      .description = "DIN's mean of the keys' table rows, weighted by how each bears on a query.",
      .options = {attention_keys::dim, attention_keys::units, table_name_option},
      .make = make_attention_pooling,
      .parameters = &attention_keys::parameters,
      .training_options = {init_std_option, table_keys},
      .reads_keys = true,
      .dim = &attention_keys::dim,
      .embeds = true};
}

}  // namespace troupe::internal
