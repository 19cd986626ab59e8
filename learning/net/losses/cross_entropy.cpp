#include <algorithm>
#include <cmath>

#include "learning/kernels/activation.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

namespace cross_entropy_keys {
constexpr integer_option top_k{"top_k",
                               "Also measures top-k accuracy. At most the count of classes.",
                               {.least = 1},
                               optional_key};
}

/// The negative log of the softmax of a row's logits, at its label.
class cross_entropy final : public loss_function {
 public:
  explicit cross_entropy(const prediction_task& task) : loss_function(task), classes_(task.width) {}

  double score(const loss_pass& pass) const override {
    double sum = 0;
    for (std::size_t row = 0; row < pass.rows.rows; ++row) {
      const std::span<const float> logits = pass.output.subspan(row * classes_, classes_);
      const std::span<float> gradient = pass.gradient.subspan(row * classes_, classes_);
      const double weight = pass.weights[row];
      if (weight == 0) {
        std::fill(gradient.begin(), gradient.end(), 0.0F);
        continue;
      }
      const std::size_t label = class_of(pass.labels[row]);
      sum += weight * (softmax(logits, gradient) - logits[label]);
      if (classes_ == 2)
        pass.predictions[row] = gradient[1];

      gradient[label] -= 1;
      const auto share = static_cast<float>(share_of_batch(weight, pass.divisor));
      for (float& element : gradient)
        element *= share;
    }
    return sum;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    for (std::size_t first = 0; first < output.size(); first += classes_)
      softmax(output.subspan(first, classes_), out.subspan(first, classes_));
  }

 private:
  std::size_t class_of(double label) const {
    if (label < 0 || label >= static_cast<double>(classes_) || label != std::floor(label)) {
      throw bad_input("label {} is not one of the last layer's classes, 0 to {}", label,
                      classes_ - 1);
    }
    return static_cast<std::size_t>(label);
  }

  std::size_t classes_;
};

std::unique_ptr<loss_function> make_cross_entropy(section& model, const layer_input& output,
                                                  std::span<const source> /*sources*/) {
  if (output.row_shape.size() != 1 || output.row_shape[0] < 2) {
    throw model.refuse("loss", fmt::format("cross_entropy needs rows of shape [classes], with at "
                                           "least 2 classes, but the last layer, '{}', gives {}",
                                           output.name, format_shape(output.row_shape)));
  }
  using cross_entropy_keys::top_k;
  prediction_task task{.form = loss_form::log_loss,
                       .classes = output.row_shape[0],
                       .width = element_count(output.row_shape)};
  if (model.has(top_k))
    task.top_k = model.integer(top_k, {top_k.allowed.least, task.classes});
  return std::make_unique<cross_entropy>(task);
}

}  // namespace

loss_type cross_entropy_loss() {
  return {.name = "cross_entropy",
          .description = "The last layer gives a logit for each class.",
          .options = {cross_entropy_keys::top_k},
          .labels = [](section& /*model*/) { return label_kind::classes; },
          .make = make_cross_entropy,
          .usual_for = label_kind::classes};
}

}  // namespace troupe::internal
