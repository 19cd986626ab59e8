#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/net/graph/towers.hpp"
#include "learning/retrieval/excluded_pairs.hpp"
#include "learning/retrieval/item_index.hpp"
#include "learning/retrieval/vector_stream.hpp"
#include "learning/scoring/result_lines.hpp"

namespace troupe::internal {

inline constexpr int most_recommended = 1'000'000;
inline constexpr int usual_recommended = 10;

/// A two-tower model, the items that it may recommend, and the pairs that it must not. Each file
/// is read by its `stream_options`, and needs only the columns that concern it.
class recommender {
 public:
  /// Refuses a model without towers. `saved` must outlive it.
  explicit recommender(const saved_model& saved);

  /// Of several rows with one id the first counts, and a row with a blank id is no item.
  prediction_counts add_items(const row_input& input, stream_options options);

  /// Follows `add_items`. Each row pairs an item with the queries that have its value in `column`.
  /// If that is empty, it is the column of the first feature with one field that the query reads.
  void exclude(const row_input& input, stream_options options, std::string column = {});

  const item_index& items() const { return items_; }
  const std::string& item_column() const { return item_column_; }

  /// The column by which a query is found among `excluded`. Empty if no pairs are.
  const std::string& query_column() const { return query_column_; }
  const excluded_pairs& excluded() const { return excluded_; }

  /// A warning if the items, whose rows are called `name`, are fewer than `count`. Otherwise empty.
  std::string describe_shortfall(std::string_view name, std::size_t count) const;

  /// The names of the columns that follow the kept ones.
  std::vector<std::string> columns() const { return {"rank", item_column_, "score"}; }

  /// As `write_predictions`, with a line for each of a row's `count` best items. A bad row has
  /// none, and nor has one that is blank in all that is read and kept of it.
  prediction_counts write_recommendations(const row_input& input, stream_options options,
                                          std::size_t count, result_lines& out) const;

 private:
  const std::string& item_feature() const;
  std::string first_query_feature() const;
  bool keeps_whole_query(const std::vector<std::string>& kept) const;
  std::vector<std::vector<scored_item>> search(const vector_stream& queries,
                                               std::size_t count) const;
  void add_lines(std::uint64_t row, std::span<const std::string> kept,
                 std::span<const scored_item> best, result_lines& out) const;

  const saved_model& saved_;
  tower_pair towers_;
  std::string item_column_;
  item_index items_;
  std::string query_column_;
  excluded_pairs excluded_;
};

}  // namespace troupe::internal
