#include "library/serving/requests/predictor.hpp"

#include "learning/kernels/elementwise.hpp"
#include "library/serving/requests/request_limits.hpp"

namespace troupe::internal {

predictor::predictor(const served_model& model)
    : row_gatherer(model, {}, ""),
      width_(model.saved().outputs.size()),
      columns_(result_columns(model.saved())),
      scorer_(model.saved()),
      unknown_(*model.saved().model) {}

void predictor::require_room(std::size_t rows) const {
  require_at_most(rows, request_limits::rows, "rows");
  require_at_most(rows * width_, request_limits::results, "results");
}

std::string predictor::reply(const open_request& request) const {
  std::string out = R"({"predictions":[)";
  for (std::size_t row = 0; row < request.rows; ++row) {
    out += row == 0 ? "{" : ",{";
    for (const result_column& column : columns_) {
      out.append(column.quoted_name) += ':';
      column.append(results_of(request, row), out);
      out += ',';
    }
    out.back() = '}';
  }
  return out += "]}";
}

std::vector<key_counts> predictor::take_key_counts() {
  std::vector<key_counts> counts = unknown_.counts();
  unknown_.clear();
  return counts;
}

void predictor::score(const batch& rows, std::span<const row_owner> owners) {
  const std::span<const float> results = scorer_.predict_unchecked(rows);
  unknown_.add(scorer_);
  const bool are_finite = all_finite(results);
  for (std::size_t row = 0; row < owners.size(); ++row) {
    const std::span<const float> own = results.subspan(row * width_, width_);
    if (!are_finite && !all_finite(own))
      refuse_as_not_finite(owners[row]);
    std::vector<float>& out = owners[row].request->results;
    out.insert(out.end(), own.begin(), own.end());
  }
}

}  // namespace troupe::internal
