#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/text/bad_row_budget.hpp"
#include "learning/data/text/label_memo.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Follows the extracted rows of one file in their order, wherever they were extracted, and makes
/// the checks that no piece can make alone: the budget of bad rows, labels against the classes as
/// they are now, the two decimal marks, and the format's audit. It leaves the rows as they are, so
/// a new check can go over them again once the classes are fitted.
class file_check {
 public:
  /// Keeps `format` and `budget` by reference. Without `audits`, the audit is left to the caller.
  file_check(file_description file, const row_format& format, const reading_purpose& purpose,
             bad_row_budget& budget, bool audits = true);

  /// Gives each row's first label as a number, which is 0 while the classes are not fitted, or
  /// nothing for a bad row. The result lasts until the next call.
  const std::vector<std::optional<float>>& check(const extracted_rows& rows);

  /// The `ready_row::later_labels` of a good row of the last `check`.
  const float* later_labels(std::size_t row) const {
    return later_targets_.data() + row * (labels_.size() - 1);
  }

  /// Follows each piece's rows. Later rows' lines then count on from the end of this piece, so
  /// each must have been read with a `first_line` of 1.
  void end_piece(const piece_report& report);

  /// Refuses the file if the rows so far show that it is misread. Call it at the file's end.
  void require_sound() const;

  /// Such as `a.csv, line 7, column 1 (clicked)`, for a row of the present piece.
  std::string place_of_label(const extracted_rows& rows, std::size_t row, std::size_t number) const;

  const std::string& name() const { return file_.name; }

  /// For people, at the file's end: how it turned out to be written, and what was passed over.
  std::string describe() const;
  std::vector<std::string> notes() const;

 private:
  std::optional<float> find_labels(const extracted_rows& rows, std::uint32_t row);
  void spend(const extracted_rows& rows, const row_problem& problem);
  void check_decimal_marks(const extracted_rows& rows, std::size_t row);
  std::string place(std::uint64_t line, std::string_view column) const;

  file_description file_;
  const label_maps& labels_;
  bool labelled_;
  bad_row_budget& budget_;
  /// May be null.
  std::unique_ptr<file_audit> audit_;

  /// The sum of the pieces that have ended.
  piece_report ended_;
  std::vector<std::optional<float>> targets_;
  std::vector<float> later_targets_;
  /// One for each label.
  std::vector<label_memo<std::optional<float>>> known_targets_;
  /// The first line with each decimal mark, or 0.
  std::uint64_t point_line_ = 0;
  std::uint64_t comma_line_ = 0;
};

}  // namespace troupe::internal
