#include "learning/data/text/checked_rows.hpp"

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {

checked_rows::checked_rows(text_file file, const text_format& format,
                           const reading_purpose& purpose, bad_row_budget& budget)
    : file_(std::move(file)),
      labels_(format.labels()),
      labelled_(purpose.labelled),
      budget_(budget),
      parser_(format.detect(file_, purpose)),
      audit_(format.make_audit(purpose)) {}

row_status checked_rows::next(bool waits) {
  const row_status found = parser_ ? file_.next(parser_->syntax(), text_, waits) : row_status::end;
  if (found == row_status::end)
    require_sound();
  if (found != row_status::row)
    return found;
  good_ = false;
  try {
    check();
    good_ = true;
  } catch (const bad_row& problem) {
    if (!problem.may_be_skipped)
      throw bad_input("{}: {}", place(problem.column), problem.reason);
    const std::string extent = text_.lines == 1
                                   ? ""
                                   : fmt::format(" (a quoted cell takes this row on to line {})",
                                                 text_.line + text_.lines - 1);
    budget_.spend(fmt::format("{}: {}{}", place(problem.column), problem.reason, extent));
  }
  if (good_ && audit_)
    audit_->observe(row_);
  return row_status::row;
}

void checked_rows::require_sound() const {
  if (const std::string problem = audit_ ? audit_->finding() : ""; !problem.empty())
    throw bad_input("{}: {}", file_.name(), problem);
}

void checked_rows::check() {
  if (text_.garbled) {
    row_.cells.clear();
    throw bad_row{parser_->column_of_byte(text_.text, count_character_bytes(text_.text)),
                  std::string(not_utf8)};
  }
  if (text_.lines > 1)
    parser_->check_lines(text_.text);
  parser_->parse(text_.text, row_);
  if (labelled_)
    check_label();
  if (row_.point_cell + row_.comma_cell != 0)
    check_decimal_marks();
}

void checked_rows::check_label() {
  label_ = labels_.read(row_.label_text, row_.label_number);
  const auto known = labels_.is_fitted() ? labels_.find(label_) : std::nullopt;
  target_ = known.value_or(0);
  if (known)
    return;
  if (row_.label_number.status == number_status::missing) {
    throw bad_row{parser_->label_column(),
                  row_.label_text.empty()
                      ? "the label is missing; every row needs one"
                      : fmt::format("the label \"{}\" is a missing value; if it is a class, leave "
                                    "it out of data.missing, or name all classes in "
                                    "data.label_values",
                                    excerpt(row_.label_text))};
  }
  if (labels_.is_fitted())
    throw bad_row{parser_->label_column(), labels_.why_unknown(label_)};
  if (row_.label_text.size() > most_class_bytes) {
    throw bad_row{parser_->label_column(),
                  fmt::format("the label is longer than the limit of {} bytes", most_class_bytes)};
  }
}

void checked_rows::check_decimal_marks() {
  if (row_.point_cell != 0 && point_line_ == 0)
    point_line_ = text_.line;
  if (row_.comma_cell != 0 && comma_line_ == 0)
    comma_line_ = text_.line;
  if (point_line_ == 0 || comma_line_ == 0)
    return;
  const std::size_t cell = (comma_line_ == text_.line ? row_.comma_cell : row_.point_cell) - 1;
  throw bad_input(
      "{}: \"{}\" is ambiguous, as line {} has a number with a point and line {} one with a comma; "
      "set data.decimal to \",\" or \".\", and the other then groups thousands",
      place(parser_->column_at(cell)), excerpt(trim(row_.cells[cell])), point_line_, comma_line_);
}

std::string checked_rows::place(std::string_view column) const {
  return fmt::format("{}, line {}, {}", file_.name(), text_.line, column);
}

std::vector<std::string> checked_rows::notes() const {
  std::vector<std::string> lines = parser_ ? parser_->notes() : std::vector<std::string>{};
  if (const std::uint64_t count = file_.repeated_headers(); count > 0)
    lines.push_back(fmt::format("ignored lines that repeat the header: {}", count));
  if (const std::uint64_t count = file_.separator_rows(); count > 0)
    lines.push_back(fmt::format("ignored lines of only separators: {}", count));
  return lines;
}

std::string checked_rows::describe() const {
  const std::string layout = parser_ ? parser_->describe() : "";
  return fmt::format("{}{}{}{}", file_.describe_encoding(), layout.empty() ? "" : ", ", layout,
                     comma_line_ != 0 ? ", decimal commas" : "");
}

}  // namespace troupe::internal
