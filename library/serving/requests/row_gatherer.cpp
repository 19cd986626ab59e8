#include "library/serving/requests/row_gatherer.hpp"

#include <numeric>
#include <utility>

#include "learning/data/columns/column_names.hpp"
#include "library/serving/requests/request_limits.hpp"

namespace troupe::internal {
namespace {

/// So that a batch's cells stay in the processor's cache, and long lists make short batches.
constexpr std::size_t most_gathered_bytes = std::size_t{128} << 10U;

std::vector<std::string> names_to_gather(std::span<const model_input> inputs,
                                         const std::string& other) {
  std::vector<std::string> names;
  for (const model_input& input : inputs)
    names.push_back(input.name);
  if (!other.empty() && !name_index(names).find(other))
    names.push_back(other);
  return names;
}

}  // namespace

void open_request::refuse(request_refusal cause) {
  if (!refusal || cause.row < refusal->row)
    refusal = std::move(cause);
}

row_gatherer::row_gatherer(const served_model& model, const std::vector<std::string>& features,
                           const std::string& other_column)
    : converter_(make_input_converter(model, features)),
      names_(names_to_gather(inputs(), other_column)),
      other_place_(other_column.empty() ? std::nullopt : name_index(names_).find(other_column)),
      cells_(names_),
      rows_{.wanted_features = model.saved().model->wanted_features},
      source_count_(model.saved().preprocessing->sources().size()) {}

void row_gatherer::begin(open_request& request, std::string_view context) {
  context_bytes_ = context.size();
  if (auto problem = cells_.share(context)) {
    request_refusal refusal = refusal_for(std::move(*problem));
    refusal.is_in_context = true;
    request.refuse(std::move(refusal));
  }
}

void row_gatherer::add(open_request& request, std::string_view row) {
  if (request.refusal)
    return;
  if (auto problem = cells_.add_whole(row)) {
    request_refusal refusal = refusal_for(std::move(*problem));
    refusal.row = request.rows;
    request.refuse(std::move(refusal));
    return;
  }
  owners_.push_back({&request, request.rows++});
  bytes_ += row.size() + context_bytes_;
  if (owners_.size() >= batch_rows() || bytes_ >= most_gathered_bytes)
    flush();
}

void row_gatherer::flush() {
  if (owners_.empty())
    return;
  columns_.clear(names_.size());
  cells_.take(columns_.columns);
  columns_.lines.resize(owners_.size());
  std::iota(columns_.lines.begin(), columns_.lines.end(), 1);
  rows_.clear(source_count_);
  for (row_problem& problem : converter_->append(columns_, rows_)) {
    const auto [request, row] = owners_[problem.row];
    request->refuse(
        {.reason = std::move(problem.reason), .row = row, .column = std::move(problem.column)});
  }
  for (std::size_t row = 0; other_place_ && row < owners_.size(); ++row) {
    if (columns_.columns[*other_place_].shape_of(row) != cell_shape::value) {
      owners_[row].request->refuse({.reason = "holds a list or an object where one id belongs",
                                    .row = owners_[row].row,
                                    .column = names_[*other_place_]});
    }
  }
  count_keys();
  score(rows_, owners_);
  owners_.clear();
  bytes_ = 0;
}

std::string_view row_gatherer::other_cell(std::size_t row) const {
  const typed_column& cells = columns_.columns[*other_place_];
  return cells.shape_of(row) == cell_shape::value ? cells.texts[cells.values_of(row).first] : "";
}

void row_gatherer::refuse_as_not_finite(const row_owner& owner) {
  owner.request->refuse({.reason =
                             "the model's result is not finite; look in this row for a number "
                             "that is far beyond those of the training data",
                         .row = owner.row});
}

request_refusal row_gatherer::refusal_for(json_problem problem) const {
  return {.reason = std::move(problem.reason),
          .column = problem.column ? names_[*problem.column] : ""};
}

void row_gatherer::count_keys() {
  for (const key_rows& keys : rows_.keys) {
    for (std::size_t row = 0; row < keys.ends.size(); ++row) {
      open_request& request = *owners_[row].request;
      request.keys += keys.row(row).size();
      if (request.keys > request_limits::keys && !request.refusal)
        request.refuse(past_limit(request_limits::keys, "keys"));
    }
  }
}

}  // namespace troupe::internal
