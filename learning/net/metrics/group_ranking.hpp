#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "learning/data/spill_file.hpp"
#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Why a grouped metric is refused for data without groups.
inline constexpr std::string_view needs_groups =
    "grouped metrics rank the rows within each group; name a column, such as the user, in "
    "data.group";

/// Ascending and each once, or the usual one if there are none.
std::vector<std::uint32_t> settle_cutoffs(std::vector<std::uint32_t> asked);

/// Brings each group's rows together, wherever they fall, for the metrics that are means over
/// groups. Groups are dealt into buckets, which overflow into a temporary file and are sorted one
/// at a time.
class group_ranking {
 public:
  static constexpr std::size_t bucket_count = 256;

  /// It writes a bucket's rows to the file whenever they are this many.
  explicit group_ranking(std::size_t rows_held) : rows_held_(rows_held) {}
  group_ranking() = default;

  /// Passes over rows that are in no group.
  void add(std::span<const ranked_row> rows);

  /// Each grouped metric of each head, unless no group suffices for it. A group counts by the mean
  /// of its rows' weights. Not a bit of the result depends on the order in which the rows came.
  std::vector<ranked_metric> metrics(std::span<const std::uint32_t> cutoffs) const;

 private:
  struct bucket {
    std::vector<ranked_row> held;
    std::vector<byte_range> spilled;
  };

  /// By head, then by group, and then in descending order of prediction.
  std::vector<ranked_row> sorted_rows(const bucket& from) const;

  std::size_t rows_held_ = 8192;
  /// Empty until a row has a group.
  std::vector<bucket> buckets_;
  spill_file file_;
};

/// Calls `visit(place, run)` for each run of rows that are all the `same` as its first, which is at
/// that place.
template <class Same, class Visit>
void for_each_run(std::span<const ranked_row> rows, Same same, Visit visit) {
  for (std::size_t first = 0, end = 1; first < rows.size(); first = end++) {
    while (end < rows.size() && same(rows[first], rows[end]))
      ++end;
    visit(first, rows.subspan(first, end - first));
  }
}

inline bool are_tied(const ranked_row& one, const ranked_row& other) {
  return one.prediction == other.prediction;
}

/// What it is worth to rank a row first: its label, unless that is negative.
inline double relevance_of(const ranked_row& row) {
  return row.label > 0 ? row.label : 0.0;
}

/// The sum of `discount(place)` times the relevance, over a group's first `cutoff` places. Rows
/// that tie share their relevance, which gives the mean over all their orders.
template <class Discount>
double relevance_in_top(std::span<const ranked_row> descending, std::size_t cutoff,
                        Discount discount) {
  double sum = 0;
  for_each_run(descending, are_tied, [&](std::size_t first, std::span<const ranked_row> tied) {
    double relevance = 0;
    for (const ranked_row& row : tied)
      relevance += relevance_of(row);
    for (std::size_t place = first; place < first + tied.size() && place < cutoff; ++place)
      sum += discount(place) * relevance / static_cast<double>(tied.size());
  });
  return sum;
}

}  // namespace troupe::internal
