#include "learning/kernels/average_pooling.hpp"
#include "learning/layers/window_options.hpp"

namespace troupe::internal {
namespace {

namespace avg_pool_keys {
constexpr boolean_option count_include_pad{"count_include_pad",
                                           "Whether padding counts in the mean.", true};
constexpr integer_option divisor_override{"divisor_override",
                                          "Divides each sum, in place of the window's size.",
                                          {1, most_row_values},
                                          optional_key};
}  // namespace avg_pool_keys

class avg_pool_layer final : public layer {
 public:
  explicit avg_pool_layer(const average_pooling& pooling) : pooling_(pooling) {}

  layer_traits traits() const override {
    return {.output = output_shape(pooling_.window, pooling_.window.channels)};
  }

  void forward(const layer_pass& pass) override {
    average_pool(pooling_, pass.inputs[0], pass.output);
  }

  void backward(const layer_pass& pass) override {
    average_pool_gradient(pooling_, pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  average_pooling pooling_;
};

std::unique_ptr<layer> make_avg_pool(section& options, std::span<const layer_input> inputs) {
  average_pooling pooling{read_pooling_window(options, only_input(options, inputs))};
  pooling.counts_padding = avg_pool_keys::count_include_pad.read(options);
  if (options.has(avg_pool_keys::divisor_override))
    pooling.divisor = avg_pool_keys::divisor_override.read(options);
  return std::make_unique<avg_pool_layer>(pooling);
}

}  // namespace

layer_type avg_pool_layer_type() {
  return {.name = "avg_pool",
          .description = "The mean of each window.",
          .options = {pooling_window_keys, avg_pool_keys::count_include_pad,
                      avg_pool_keys::divisor_override},
          .make = make_avg_pool};
}

}  // namespace troupe::internal
