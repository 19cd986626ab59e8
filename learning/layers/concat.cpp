#include "learning/layers/concat.hpp"

#include "learning/base/ranges.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

/// Flattens each input as `flatten` does, and puts them side by side. With a `dim`, it calls each
/// run of that many values a field.
class concat_layer final : public layer {
 public:
  explicit concat_layer(std::span<const layer_input> inputs, std::optional<std::int64_t> dim = {})
      : dim_(dim) {
    for (const layer_input& input : inputs) {
      parts_.push_back({row_layout(input.row_shape), {width_, element_count(input.row_shape)}});
      width_ = parts_.back().columns.end();
    }
  }

  layer_traits traits() const override {
    const auto width = static_cast<std::int64_t>(width_);
    return {.output = dim_ ? shape{width / *dim_, *dim_} : shape{width},
            .columns = column_use::arranges};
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

  std::optional<std::int64_t> dim_;
  std::vector<part> parts_;
  std::size_t width_ = 0;
};

std::unique_ptr<layer> make_stack(section& options, std::span<const layer_input> inputs) {
  const std::int64_t dim = inputs.front().row_shape.back();
  for (const layer_input& input : inputs) {
    if (input.row_shape.size() > 2 || input.row_shape.back() != dim) {
      throw options.refuse(
          "inputs", fmt::format("stack needs rows of shape [{0}] or [fields, {0}], but '{1}' gives "
                                "{2}; a linear layer can change a flat row's width",
                                dim, input.name, format_shape(input.row_shape)));
    }
  }
  return std::make_unique<concat_layer>(inputs, dim);
}

}  // namespace

std::unique_ptr<layer> make_concat(section& /*options*/, std::span<const layer_input> inputs) {
  return std::make_unique<concat_layer>(inputs);
}

layer_type concat_layer_type() {
  return {.name = "concat",
          .description = "Flattens its inputs, and puts them side by side.",
          .make = make_concat};
}

layer_type stack_layer_type() {
  return {
      .name = "stack",
      .description = "Joins inputs of shape [dim] or [fields, dim] into one of all their fields.",
      .make = make_stack};
}

}  // namespace troupe::internal
