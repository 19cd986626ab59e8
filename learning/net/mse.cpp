#include <algorithm>

#include "learning/net/loss.hpp"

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

}  // namespace

std::unique_ptr<loss_function> make_mse(section& model, const layer_input& output) {
  require_one_output(model, output);
  return std::make_unique<mse>();
}

}  // namespace troupe::internal
