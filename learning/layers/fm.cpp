#include "learning/kernels/pair_products.hpp"
#include "learning/layers/table_options.hpp"

namespace troupe::internal {
namespace {

namespace fm_keys {
constexpr integer_option dim{
    "dim",
    "The values of a table row. Only with a source of keys, and then required unless its features, "
    "or a table that it shares, have one.",
    {1, most_table_dim},
    optional_key};
}  // namespace fm_keys

/// The sum of dot products over all pairs of fields of a [fields, dim] input.
class fm_of_fields final : public layer {
 public:
  explicit fm_of_fields(std::size_t dim) : kernel_(dim) {}

  layer_traits traits() const override { return {.output = {1}, .columns = column_use::sums}; }

  void forward(const layer_pass& pass) override { kernel_.forward(pass.inputs[0], pass.output); }

  void backward(const layer_pass& pass) override {
    kernel_.gradient(pass.inputs[0], pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  pair_products kernel_;
};

/// The same over all pairs of a row's entries, with a table of its own.
class fm_of_keys final : public layer {
 public:
  explicit fm_of_keys(const layer_table& table) : table_(table), kernel_(table.dim) {}

  layer_traits traits() const override {
    return {.output = {1}, .table = table_, .columns = column_use::sums};
  }

  void forward(const layer_pass& pass) override {
    kernel_.forward(*pass.keys, pass.table, pass.output);
  }

  void backward(const layer_pass& pass) override {
    kernel_.gradient(*pass.keys, pass.output_gradient, pass.table);
  }

 private:
  layer_table table_;
  pair_products kernel_;
};

std::unique_ptr<layer> make_fm(section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  if (input.kind == source_kind::keys) {
    const std::int64_t dim = fm_keys::dim.read(options, input.dim);
    return std::make_unique<fm_of_keys>(read_table(options, dim, init_std_option));
  }
  if (input.row_shape.size() != 2) {
    throw options.refuse(
        "", fmt::format("fm needs rows of shape [fields, dim], but '{}' gives {}; let it read an "
                        "embedding without pooling whose features all have the layer's dim, or a "
                        "source of keys with a dim of its own",
                        input.name, format_shape(input.row_shape)));
  }
  if (options.has(fm_keys::dim)) {
    throw options.refuse(
        fm_keys::dim,
        fmt::format("fm takes its vectors from '{}' and has no table; remove this key",
                    input.name));
  }
  return std::make_unique<fm_of_fields>(input.row_shape[1]);
}

}  // namespace

layer_type fm_layer_type() {
  return {.name = "fm",
          .description =
              "The sum of dot products over all pairs of keys, or of fields. Only with keys has it "
              "a table.",
          .options = {fm_keys::dim, table_name_option},
          .make = make_fm,
          .training_options = {init_std_option, table_keys},
          .reads_keys = true,
          .dim = &fm_keys::dim};
}

}  // namespace troupe::internal
