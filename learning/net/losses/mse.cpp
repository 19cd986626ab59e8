#include <algorithm>
#include <cmath>

#include "learning/base/choose_type.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

/// The square of a row's output less its label.
class mse final : public loss_function {
 public:
  std::int64_t classes() const override { return 0; }

  loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                    std::span<float> gradient) const override {
    loss_totals totals{.rows = static_cast<double>(rows.rows)};
    for (std::size_t row = 0; row < rows.rows; ++row) {
      const double weight = rows.weights[row];
      gradient[row] = 0;
      if (weight == 0)
        continue;
      const double label = rows.labels[row];
      const double residual = output[row] - label;
      totals.loss += weight * residual * residual;
      totals.weight += weight;
      totals.prediction += weight * output[row];
      totals.label += weight * label;
      gradient[row] = static_cast<float>(2 * residual * share_of_batch(weight, batch_weight));
    }
    return totals;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    std::copy(output.begin(), output.end(), out.begin());
  }
};

/// The mean, over a row's values, of the square of the output less a source.
class mse_to_source final : public loss_function {
 public:
  mse_to_source(std::size_t target, const shape& output)
      : target_(target), layout_(output), width_(element_count(output)) {}

  std::int64_t classes() const override { return 0; }
  bool reads_labels() const override { return false; }

  loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                    std::span<float> gradient) const override {
    loss_totals totals{.rows = static_cast<double>(rows.rows)};
    for (std::size_t row = 0; row < rows.rows; ++row) {
      const double weight = rows.weights[row];
      const std::size_t first = row * width_;
      if (weight == 0) {
        std::fill_n(&gradient[first], width_, 0.0F);
        continue;
      }
      const auto count = static_cast<double>(width_);
      const auto slope = static_cast<float>(2 * share_of_batch(weight, batch_weight) / count);
      totals.loss +=
          weight *
          score_row(&output[first], &rows.sources[target_][first], slope, &gradient[first]) / count;
      totals.weight += weight;
    }
    return totals;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    transpose_each(output, layout_.pixels, layout_.channels, out);
  }

 private:
  /// Returns the squared error. The output is channels-last, and the target is not.
  double score_row(const float* output, const float* target, float slope, float* gradient) const {
    double sum = 0;
    for (std::size_t channel = 0; channel < layout_.channels; ++channel) {
      for (std::size_t pixel = 0; pixel < layout_.pixels; ++pixel) {
        const std::size_t place = pixel * layout_.channels + channel;
        const float residual = output[place] - target[channel * layout_.pixels + pixel];
        sum += static_cast<double>(residual) * residual;
        gradient[place] = slope * residual;
      }
    }
    return sum;
  }

  void add_metrics(const loss_totals& totals, std::optional<double> /*auc*/,
                   named_metrics& named) const override {
    const double loss = totals.loss / totals.weight;
    named.emplace_back("rmse", std::sqrt(loss));
    named.emplace_back("squared_error", loss * static_cast<double>(width_));
  }

  std::size_t target_;
  row_layout layout_;
  std::size_t width_;
};

std::size_t read_target(section& model, const layer_input& output,
                        std::span<const source> sources) {
  const source target = choose_type(model, "target", sources);
  if (target.kind == source_kind::keys) {
    throw model.refuse("target", fmt::format("'{}' gives keys, but a target needs numbers; name "
                                             "'image' or 'numeric'",
                                             target.name));
  }
  const shape flat{static_cast<std::int64_t>(element_count(target.row_shape))};
  if (output.row_shape != target.row_shape && output.row_shape != flat) {
    throw model.refuse(
        "target", fmt::format("'{}' has rows of shape {}, but the last layer, '{}', gives {}; end "
                              "with a layer of that shape, or of {} units",
                              target.name, format_shape(target.row_shape), output.name,
                              format_shape(output.row_shape), flat[0]));
  }
  return std::ranges::find(sources, target) - sources.begin();
}

}  // namespace

std::unique_ptr<loss_function> make_mse(section& model, const layer_input& output,
                                        std::span<const source> sources) {
  if (model.has("target"))
    return std::make_unique<mse_to_source>(read_target(model, output, sources), output.row_shape);
  require_one_output(model, output);
  return std::make_unique<mse>();
}

}  // namespace troupe::internal
