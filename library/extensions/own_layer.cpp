// Puts a program's own layers behind the internal interface.

#include <algorithm>
#include <troupe/layer.hpp>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/layer.hpp"
#include "learning/layers/row_layout.hpp"
#include "library/extensions/own_code.hpp"
#include "library/extensions/tensor_names.hpp"

namespace troupe::internal {
namespace {

/// Shows the program a tensor of the net in row-major order, through a copy if the two differ.
class row_major_view {
 public:
  explicit row_major_view(const shape& row_shape) : layout_(row_shape) {}

  std::span<const float> read(std::span<const float> inside) {
    if (!layout_.orders_differ())
      return inside;
    const std::span<float> shown = copy_.room_for(inside.size());
    transpose_each(inside, layout_.pixels, layout_.channels, shown);
    return shown;
  }

  /// What is written here reaches `inside` by `write_back`. If that is empty, it goes nowhere.
  std::span<float> room(std::span<float> inside, std::size_t rows) {
    const bool copies = layout_.orders_differ() || inside.empty();
    return copies ? copy_.room_for(rows * layout_.channels * layout_.pixels) : inside;
  }

  void write_back(std::span<float> inside) {
    if (layout_.orders_differ() && !inside.empty())
      transpose_each(copy_.room_for(inside.size()), layout_.channels, layout_.pixels, inside);
  }

 private:
  row_layout layout_;
  buffer<float> copy_;
};

class own_layer final : public layer {
 public:
  own_layer(std::string whose, std::unique_ptr<troupe::layer> own, layer_traits traits,
            const std::vector<shape>& inputs)
      : whose_(std::move(whose)),
        own_(std::move(own)),
        traits_(std::move(traits)),
        output_(traits_.output) {
    for (const shape& row_shape : inputs)
      inputs_.emplace_back(row_shape);
  }

  layer_traits traits() const override { return traits_; }

  void forward(const layer_pass& pass) override {
    shown_.rows = pass.rows;
    shown_.training = pass.training;
    shown_.seed = pass.random.bits(0);
    shown_.first_row = pass.first_row;
    shown_.inputs.clear();
    for (std::size_t index = 0; index < inputs_.size(); ++index)
      shown_.inputs.push_back(inputs_[index].values.read(pass.inputs[index]));
    cut(pass.values, shown_.values);
    shown_.output = output_.values.room(pass.output, pass.rows);
    call_own_code(whose_, [&] { own_->forward(shown_); });
    output_.values.write_back(pass.output);
  }

  void backward(const layer_pass& pass) override {
    cut(pass.values, shown_.values);
    std::ranges::fill(pass.gradients, 0.0F);
    cut(pass.gradients, gradients_.values);
    gradients_.output = output_.gradient.read(pass.output_gradient);
    gradients_.inputs.clear();
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      gradients_.inputs.push_back(
          inputs_[index].gradient.room(pass.input_gradients[index], pass.rows));
      std::ranges::fill(gradients_.inputs.back(), 0.0F);
    }
    call_own_code(whose_, [&] { own_->backward(shown_, gradients_); });
    for (std::size_t index = 0; index < inputs_.size(); ++index)
      inputs_[index].gradient.write_back(pass.input_gradients[index]);
  }

 private:
  struct tensor_views {
    explicit tensor_views(const shape& row_shape) : values(row_shape), gradient(row_shape) {}

    row_major_view values;
    row_major_view gradient;
  };

  /// Into a span for each parameter.
  template <class Number>
  void cut(std::span<Number> all, std::vector<std::span<Number>>& parts) const {
    parts.clear();
    for (const layer_parameter& tensor : traits_.parameters) {
      parts.push_back(all.first(element_count(tensor.dimensions)));
      all = all.subspan(parts.back().size());
    }
  }

  std::string whose_;
  std::unique_ptr<troupe::layer> own_;
  layer_traits traits_;
  std::vector<tensor_views> inputs_;
  tensor_views output_;
  troupe::layer::pass shown_;
  troupe::layer::gradients gradients_;
};

layer_traits traits_of_own(const std::string& whose, const troupe::layer& own) {
  layer_traits traits{.output = call_own_code(whose, [&] { return own.output_shape(); }),
                      .needs_output = true};
  if (traits.output.empty() || std::ranges::min(traits.output) < 1 ||
      std::ranges::max(traits.output) > most_row_values) {
    throw bad_input("{}: its output has shape {}, but needs dimensions, each from 1 to {}", whose,
                    format_shape(traits.output), most_row_values);
  }
  std::vector<std::string> names;
  for (const auto& tensor : call_own_code(whose, [&] { return own.parameters(); })) {
    names.push_back(tensor.name);
    traits.parameters.push_back(
        {tensor.name, tensor.dimensions, tensor.initial_bound, tensor.initial_centre});
  }
  require_tensor_names(whose, "parameter", names, {});
  return traits;
}

}  // namespace
}  // namespace troupe::internal

namespace troupe {

void register_layer(const std::string& name, layer_maker make) {
  internal::require_registrable("layer", name, make != nullptr);
  internal::register_layer_type(name, [make = std::move(make)](
                                          internal::section& options,
                                          std::span<const internal::layer_input> inputs) {
    std::vector<layer::shape> shapes;
    for (const internal::layer_input& input : inputs)
      shapes.push_back(input.row_shape);
    std::unique_ptr<layer> own = internal::make_own_part(make, options, shapes);
    const std::string whose = internal::name_own_part(options);
    internal::layer_traits traits = internal::traits_of_own(whose, *own);
    return std::make_unique<internal::own_layer>(whose, std::move(own), std::move(traits), shapes);
  });
}

}  // namespace troupe
