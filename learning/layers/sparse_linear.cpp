#include "learning/kernels/matrix.hpp"
#include "learning/layers/table_options.hpp"

namespace troupe::internal {
namespace {

namespace sparse_linear_keys {
constexpr integer_option units{"units", "The values of a table row.", {1, most_table_dim}};
// It has no default, so that the models which never gave it are stored as they were.
constexpr choice_option pooling{"pooling",
                                "mean divides by the sum of the keys' values. By default sum.",
                                {"sum", "mean"},
                                optional_key};
constexpr auto init_std = with_default(init_std_option, 0);
constexpr auto parameters = parameters_option({bias_tensor});
}  // namespace sparse_linear_keys

/// output = Σ value × the key's table row + bias.
class sparse_linear_layer final : public layer {
 public:
  sparse_linear_layer(const layer_table& table, key_pooling pooling, bool has_bias)
      : spec_{.dim = table.dim, .pooling = pooling}, table_(table), has_bias_(has_bias) {}

  layer_traits traits() const override {
    const shape output{static_cast<std::int64_t>(spec_.dim)};
    layer_traits traits{.output = output, .table = table_, .columns = column_use::sums};
    if (spec_.pooling == key_pooling::mean)
      traits.columns = column_use::averages;
    if (has_bias_)
      traits.parameters.push_back({"bias", output});
    return traits;
  }

  void forward(const layer_pass& pass) override {
    look_up(spec_, *pass.keys, pass.table, pass.output);
    if (has_bias_)
      add_to_rows(pass.values, pass.output);
  }

  void backward(const layer_pass& pass) override {
    if (!pass.table.gradients.empty())
      look_up_gradient(spec_, *pass.keys, pass.output_gradient, pass.table);
    if (has_bias_)
      sum_rows(pass.output_gradient, pass.gradients);
  }

 private:
  lookup_spec spec_;
  layer_table table_;
  bool has_bias_;
};

std::unique_ptr<layer> make_sparse_linear(section& options, std::span<const layer_input> inputs) {
  only_keys(options, inputs);
  const std::int64_t units = sparse_linear_keys::units.read(options);
  const layer_table table = read_table(options, units, sparse_linear_keys::init_std);
  const bool is_mean = sparse_linear_keys::pooling.find(options) == "mean";
  return std::make_unique<sparse_linear_layer>(
      table, is_mean ? key_pooling::mean : key_pooling::sum, has_bias_option.read(options));
}

}  // namespace

layer_type sparse_linear_layer_type() {
  return {.name = "sparse_linear",
          .description = "The sum of the keys' table rows, plus a bias.",
          .options = {sparse_linear_keys::units, sparse_linear_keys::pooling, has_bias_option,
                      table_name_option},
          .make = make_sparse_linear,
          .parameters = &sparse_linear_keys::parameters,
          .training_options = {sparse_linear_keys::init_std, table_keys},
          .reads_keys = true};
}

}  // namespace troupe::internal
