#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "learning/data/text/bad_row_budget.hpp"
#include "learning/data/text/text_format.hpp"

namespace troupe::internal {

/// The rows of one file in order, each either good or counted against a budget.
class checked_rows {
 public:
  /// Keeps `format` and `budget` by reference.
  checked_rows(text_file file, const text_format& format, const reading_purpose& purpose,
               bad_row_budget& budget);

  /// Moves to the next row. It is `later` only if not `waits`.
  row_status next(bool waits = true);

  /// Refuses the file if the rows so far show that it is misread. The end of the file does so too.
  void require_sound() const;

  bool is_good() const { return good_; }
  const row_text& text() const { return text_; }
  const parsed_row& row() const { return row_; }
  const label& row_label() const { return label_; }

  /// The label's number, once the labels are fitted.
  float target() const { return target_; }

  /// Such as `a.csv, line 7, column 1 (clicked)`.
  std::string label_place() const { return place(parser_->label_column()); }

  const text_file& file() const { return file_; }

  /// Null if the file has no rows.
  const std::shared_ptr<const row_parser>& parser() const { return parser_; }

  /// For people: how the file turned out to be written.
  std::string describe() const;

  /// For people, once all rows are read: what of the file was passed over.
  std::vector<std::string> notes() const;

 private:
  void check();
  void check_label();
  void check_decimal_marks();
  std::string place(std::string_view column) const;

  text_file file_;
  const label_map& labels_;
  bool labelled_;
  bad_row_budget& budget_;
  std::shared_ptr<const row_parser> parser_;
  /// May be null.
  std::unique_ptr<file_audit> audit_;

  row_text text_;
  parsed_row row_;
  label label_;
  float target_ = 0;
  bool good_ = false;
  /// The first line with each decimal mark, or 0.
  std::uint64_t point_line_ = 0;
  std::uint64_t comma_line_ = 0;
};

}  // namespace troupe::internal
