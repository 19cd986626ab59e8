#include "learning/layers/table_options.hpp"

namespace troupe::internal {
namespace {

namespace embedding_keys {
constexpr integer_option dim{
    "dim",
    "The values of a table row. Required unless its features, or a table that it shares, have one.",
    {1, most_table_dim},
    optional_key};
constexpr choice_option pooling{
    "pooling",
    "none keeps the fields apart. By default none if the source has fields, else sum.",
    {"none", "sum", "mean"},
    optional_key};
}  // namespace embedding_keys

/// The table rows of a row's keys, by field or pooled.
class embedding_layer final : public layer {
 public:
  embedding_layer(const lookup_spec& spec, const layer_table& table) : spec_(spec), table_(table) {}

  layer_traits traits() const override {
    shape output{static_cast<std::int64_t>(spec_.dim)};
    column_use columns =
        spec_.pooling == key_pooling::mean ? column_use::averages : column_use::sums;
    if (spec_.pooling == key_pooling::none) {
      output.insert(output.begin(), static_cast<std::int64_t>(spec_.fields));
      columns = column_use::arranges;
    }
    return {.output = output, .table = table_, .columns = columns};
  }

  void forward(const layer_pass& pass) override {
    look_up(spec_, *pass.keys, pass.table, pass.output);
  }

  void backward(const layer_pass& pass) override {
    look_up_gradient(spec_, *pass.keys, pass.output_gradient, pass.table);
  }

 private:
  lookup_spec spec_;
  layer_table table_;
};

std::unique_ptr<layer> make_embedding(section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_keys(options, inputs);
  const bool has_fields = !input.row_shape.empty();
  lookup_spec spec;
  spec.dim = embedding_keys::dim.read(options, input.dim);
  const std::string pooling = embedding_keys::pooling.read(options, has_fields ? "none" : "sum");
  if (pooling != "none") {
    spec.pooling = pooling == "sum" ? key_pooling::sum : key_pooling::mean;
  } else if (has_fields) {
    spec.pooling = key_pooling::none;
    spec.fields = input.row_shape.front();
  } else {
    throw options.refuse(
        embedding_keys::pooling,
        fmt::format(R"('{}' has no fields to keep apart; use "sum" or "mean")", input.name));
  }
  return std::make_unique<embedding_layer>(spec, read_table(options, spec.dim, init_std_option));
}

}  // namespace

layer_type embedding_layer_type() {
  return {.name = "embedding",
          .description = "Looks keys up in a sparse table.",
          .options = {embedding_keys::dim, embedding_keys::pooling, table_name_option},
          .make = make_embedding,
          .training_options = {init_std_option, table_keys},
          .reads_keys = true,
          .dim = &embedding_keys::dim,
          .embeds = true};
}

}  // namespace troupe::internal
