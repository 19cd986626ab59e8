#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "learning/data/scan/negative_sampling.hpp"
#include "learning/data/scan/ordered_split.hpp"
#include "learning/data/scan/row_choice.hpp"
#include "learning/data/scan/set_scanner.hpp"

namespace troupe::internal {

/// Goes over the checked rows of the training files, to give each its set and to learn from those
/// that train.
class training_rows {
 public:
  /// Finds the cuts of a split by a column.
  training_rows(const scanned_set& set, const row_split& split, negative_sampling sampling);

  /// Shows the good rows to `format`, whose labels must be fitted, and to `history` unless that is
  /// null. Refuses a file that the format's audit finds misread.
  void observe(row_format& format, history_scan* history, const reading_purpose& purpose);

  /// The first good rows under their titles, for people.
  data_listing show_first(const row_format& format) const;

  /// After `observe`: makes `data.train`, and the sets that are split off, of the rows of `whole`.
  /// The training set is `whole` or a `subset_view` of it.
  void divide(const std::shared_ptr<const dataset>& whole, job_data& data);

  const negative_sampling& sampling() const { return sampling_; }

 private:
  /// Calls `visit(rows, place among them, number in the set)` for each good row.
  template <class Visit>
  void for_each_good_row(words_wanted words, Visit visit) const;

  bool chooses_training_rows() const { return ordered_ || sampling_.drops_rows(); }

  std::shared_ptr<const cached_rows> extracted_;
  std::vector<scanned_file> files_;
  /// The numbers of the bad rows, ascending.
  std::vector<std::uint64_t> skipped_;
  row_split split_;
  negative_sampling sampling_;
  std::optional<ordered_split> ordered_;
  /// By `data_part`. Only those that the seeded split does not give are filled.
  std::vector<row_choice> choices_;
};

}  // namespace troupe::internal
