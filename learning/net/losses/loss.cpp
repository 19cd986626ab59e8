#include "learning/net/losses/loss.hpp"

#include <array>
#include <cmath>

#include "learning/base/choose_type.hpp"

namespace troupe::internal {

// Each is defined in the file of its name.
loss_maker make_binary_cross_entropy, make_cross_entropy, make_mse, make_reconstruction;

namespace {

struct loss_type {
  std::string_view name;
  loss_maker* make;
  label_kind labels;
};

constexpr std::array loss_types{
    loss_type{"binary_cross_entropy", make_binary_cross_entropy, label_kind::binary},
    loss_type{"cross_entropy", make_cross_entropy, label_kind::classes},
    loss_type{"mse", make_mse, label_kind::number},
    loss_type{"reconstruction", make_reconstruction, label_kind::none},
};

}  // namespace

void loss_function::rank(std::span<const float> output, const batch& rows,
                         std::vector<ranked_row>& out) const {
  out.clear();
  if (classes() != 2 || rows.rows == 0)
    return;
  // A row has one logit or two, and either way class 1 comes last.
  std::array<float, 2> room{};
  const std::span<float> predicted = std::span(room).first(output.size() / rows.rows);
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (rows.weights[row] == 0)
      continue;
    predict(output.subspan(row * predicted.size(), predicted.size()), predicted);
    out.push_back({predicted.back(), rows.labels[row], rows.weights[row]});
  }
}

named_metrics loss_function::metrics(const loss_totals& totals, std::optional<double> auc) const {
  if (totals.weight == 0)
    return {};
  named_metrics named;
  named.emplace_back("loss", totals.loss / totals.weight);
  add_metrics(totals, auc, named);
  return named;
}

void loss_function::add_metrics(const loss_totals& totals, std::optional<double> auc,
                                named_metrics& named) const {
  const double loss = totals.loss / totals.weight;
  if (classes() == 0) {
    named.emplace_back("rmse", std::sqrt(loss));
  } else {
    named.emplace_back("accuracy", totals.correct / totals.weight);
    if (auc && classes() == 2)
      named.emplace_back("auc", *auc);
    named.emplace_back("log_loss", loss);
  }
  if (classes() <= 2) {
    named.emplace_back("mean_prediction", totals.prediction / totals.weight);
    named.emplace_back("mean_label", totals.label / totals.weight);
  }
}

std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output,
                                         std::span<const source> sources) {
  return choose_type(model, "loss", loss_types).make(model, output, sources);
}

label_kind labels_of(section model) {
  const label_kind labels = choose_type(model, "loss", loss_types).labels;
  return labels == label_kind::number && model.has("target") ? label_kind::none : labels;
}

void require_one_output(section& model, const layer_input& output) {
  if (output.row_shape != shape{1}) {
    throw model.refuse(
        "loss", fmt::format("{} needs rows of shape [1], but the last layer, '{}', gives {}; end "
                            "with a layer of 1 unit, or use cross_entropy for a logit a class",
                            model.text("loss"), output.name, format_shape(output.row_shape)));
  }
}

}  // namespace troupe::internal
