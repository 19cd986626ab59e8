#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/jsonl/json_cells.hpp"
#include "library/serving/requests/input_converter.hpp"
#include "library/serving/requests/refusal.hpp"

namespace troupe::internal {

/// A request while its rows are on their way.
struct open_request {
  /// Rows are checked in stages, so of several refusals it keeps that of the first row.
  void refuse(request_refusal cause);

  std::optional<request_refusal> refusal;
  /// How many it has had so far.
  std::size_t rows = 0;
  std::size_t keys = 0;

  /// For predictions: the model's outputs, row after row.
  std::vector<float> results;

  /// For recommendations: how many each row gets, `excluded_pairs::query_key` of the ids that none
  /// may get, and each row's items.
  std::size_t count = 0;
  absl::flat_hash_set<std::uint64_t> excluded;
  std::vector<std::vector<scored_item>> items;
};

/// Gathers the rows of any requests into batches of a bounded size, for a derived class to score.
/// What is wrong with a row refuses only its own request. After an exception it is unusable.
class row_gatherer {
 public:
  virtual ~row_gatherer() = default;

  const std::vector<model_input>& inputs() const { return converter_->inputs(); }
  const std::vector<std::string>& column_names() const { return names_; }

  /// Comes before a request's rows. `context` is a JSON object, or empty.
  void begin(open_request& request, std::string_view context);

  /// `row` is a JSON object. The request must stay where it is until `flush`.
  void add(open_request& request, std::string_view row);

  /// Scores the rows that still wait.
  void flush();

 protected:
  struct row_owner {
    open_request* request = nullptr;
    std::size_t row = 0;
  };

  /// Rows must also have `other_column`, unless that is empty.
  row_gatherer(const served_model& model, const std::vector<std::string>& features,
               const std::string& other_column);

  /// There are at most this many `rows`. Those of refused requests are among them.
  virtual std::size_t batch_rows() const = 0;
  virtual void score(const batch& rows, std::span<const row_owner> owners) = 0;

  /// The text of `other_column` in one of the rows that `score` is given.
  std::string_view other_cell(std::size_t row) const;

  static void refuse_as_not_finite(const row_owner& owner);

 private:
  request_refusal refusal_for(json_problem problem) const;
  void count_keys();

  std::unique_ptr<input_converter> converter_;
  /// Those of the inputs, and then `other_column` if it is none of them.
  std::vector<std::string> names_;
  std::optional<std::size_t> other_place_;
  json_cells cells_;
  std::size_t context_bytes_ = 0;

  /// Of the rows that wait.
  std::vector<row_owner> owners_;
  std::size_t bytes_ = 0;

  column_batch columns_;
  batch rows_;
  std::size_t source_count_;
};

}  // namespace troupe::internal
