#include "learning/layers/concat.hpp"

#include "learning/base/ranges.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

/// Flattens each input as `flatten` does, and puts them side by side.
class concat_layer final : public layer {
 public:
  explicit concat_layer(std::span<const layer_input> inputs) {
    for (const layer_input& input : inputs) {
      parts_.push_back({row_layout(input.row_shape), {width_, element_count(input.row_shape)}});
      width_ = parts_.back().columns.end();
    }
  }

  layer_traits traits() const override {
    return {.output = {static_cast<std::int64_t>(width_)}, .columns = column_use::arranges};
  }

  void forward(const layer_pass& pass) override {
    for (std::size_t input = 0; input < parts_.size(); ++input) {
      const auto& [layout, columns] = parts_[input];
      for (std::size_t row = 0; row < pass.rows; ++row) {
        transpose_each(pass.inputs[input].subspan(row * columns.count, columns.count),
                       layout.pixels, layout.channels,
                       pass.output.subspan(row * width_ + columns.first, columns.count));
      }
    }
  }

  void backward(const layer_pass& pass) override {
    for (std::size_t input = 0; input < parts_.size(); ++input) {
      if (pass.input_gradients[input].empty())
        continue;
      const auto& [layout, columns] = parts_[input];
      for (std::size_t row = 0; row < pass.rows; ++row) {
        transpose_each(pass.output_gradient.subspan(row * width_ + columns.first, columns.count),
                       layout.channels, layout.pixels,
                       pass.input_gradients[input].subspan(row * columns.count, columns.count));
      }
    }
  }

 private:
  /// An input, and its place in a row of the output.
  struct part {
    row_layout layout;
    range columns;
  };

  std::vector<part> parts_;
  std::size_t width_ = 0;
};

}  // namespace

std::unique_ptr<layer> make_concat(section& /*options*/, std::span<const layer_input> inputs) {
  return std::make_unique<concat_layer>(inputs);
}

layer_type concat_layer_type() {
  return {.name = "concat",
          .description = "Flattens its inputs, and puts them side by side.",
          .make = make_concat};
}

}  // namespace troupe::internal
