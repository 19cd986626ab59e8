#include <algorithm>
#include <cmath>

#include "learning/base/choose_type.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

namespace mse_keys {
constexpr choice_option target{"target",
                               "A source to reconstruct, in place of the label.",
                               {"image", "numeric"},
                               optional_key};
}

/// The square of a row's output less its label.
class mse final : public loss_function {
 public:
  mse() : loss_function({.form = loss_form::mean_square}) {}

  double score(const loss_pass& pass) const override {
    double sum = 0;
    for (std::size_t row = 0; row < pass.rows.rows; ++row) {
      const double weight = pass.weights[row];
      pass.gradient[row] = 0;
      if (weight == 0)
        continue;
      const double label = pass.labels[row];
      const double residual = pass.output[row] - label;
      sum += weight * residual * residual;
      pass.predictions[row] = pass.output[row];
      pass.gradient[row] = static_cast<float>(2 * residual * share_of_batch(weight, pass.divisor));
    }
    return sum;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    std::copy(output.begin(), output.end(), out.begin());
  }
};

/// The mean, over a row's values, of the square of the output less a source.
class mse_to_source final : public loss_function {
 public:
  mse_to_source(std::size_t target, const shape& output)
      : loss_function(
            {.form = loss_form::mean_square, .width = element_count(output), .has_labels = false}),
        target_(target),
        layout_(output) {}

  std::optional<std::size_t> target() const override { return target_; }

  double score(const loss_pass& pass) const override {
    const std::size_t width = task().width;
    const auto count = static_cast<double>(width);
    double sum = 0;
    for (std::size_t row = 0; row < pass.rows.rows; ++row) {
      const double weight = pass.weights[row];
      const std::size_t first = row * width;
      if (weight == 0) {
        std::fill_n(&pass.gradient[first], width, 0.0F);
        continue;
      }
      const auto scale = static_cast<float>(2 * share_of_batch(weight, pass.divisor) / count);
      const double squares = score_row(&pass.output[first], &pass.rows.sources[target_][first],
                                       scale, &pass.gradient[first]);
      sum += weight * squares / count;
    }
    return sum;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    transpose_each(output, layout_.pixels, layout_.channels, out);
  }

 private:
  /// Returns the squared error. The output is channels-last, and the target is not.
  double score_row(const float* output, const float* wanted, float scale, float* gradient) const {
    double sum = 0;
    for (std::size_t channel = 0; channel < layout_.channels; ++channel) {
      for (std::size_t pixel = 0; pixel < layout_.pixels; ++pixel) {
        const std::size_t place = pixel * layout_.channels + channel;
        const float residual = output[place] - wanted[channel * layout_.pixels + pixel];
        sum += static_cast<double>(residual) * residual;
        gradient[place] = scale * residual;
      }
    }
    return sum;
  }

  std::size_t target_;
  row_layout layout_;
};

std::size_t read_target(section& model, const layer_input& output,
                        std::span<const source> sources) {
  const source target = choose_type(model, mse_keys::target, sources);
  if (target.kind == source_kind::keys) {
    throw model.refuse(mse_keys::target,
                       fmt::format("'{}' gives keys, but a target needs numbers; name "
                                   "'image' or 'numeric'",
                                   target.name));
  }
  const shape flat{static_cast<std::int64_t>(element_count(target.row_shape))};
  if (output.row_shape != target.row_shape && output.row_shape != flat) {
    throw model.refuse(
        mse_keys::target,
        fmt::format("'{}' has rows of shape {}, but the last layer, '{}', gives {}; end "
                    "with a layer of that shape, or of {} units",
                    target.name, format_shape(target.row_shape), output.name,
                    format_shape(output.row_shape), flat[0]));
  }
  return std::ranges::find(sources, target) - sources.begin();
}

std::unique_ptr<loss_function> make_mse(section& model, const layer_input& output,
                                        std::span<const source> sources) {
  if (model.has(mse_keys::target))
    return std::make_unique<mse_to_source>(read_target(model, output, sources), output.row_shape);
  require_one_output(model, output);
  return std::make_unique<mse>();
}

label_kind labels_of_mse(section& model) {
  return model.has(mse_keys::target) ? label_kind::none : label_kind::number;
}

}  // namespace

loss_type mse_loss() {
  return {.name = "mse",
          .description = "The last layer gives the prediction.",
          .options = {mse_keys::target},
          .labels = labels_of_mse,
          .make = make_mse,
          .usual_for = label_kind::number};
}

}  // namespace troupe::internal
