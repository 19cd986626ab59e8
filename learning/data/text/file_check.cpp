#include "learning/data/text/file_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/names.hpp"

namespace troupe::internal {

file_check::file_check(file_description file, const row_format& format,
                       const reading_purpose& purpose, bad_row_budget& budget, bool audits)
    : file_(std::move(file)),
      labels_(format.labels()),
      labelled_(purpose.labelled),
      budget_(budget),
      audit_(audits ? format.make_audit(purpose) : nullptr),
      known_targets_(labels_.size()) {}

const std::vector<std::optional<float>>& file_check::check(const extracted_rows& rows) {
  targets_.assign(rows.size(), std::nullopt);
  later_targets_.assign(rows.size() * (labels_.size() - 1), 0.0F);
  const bool has_marks = rows.with_point || rows.with_comma;
  const bool finds_labels = labelled_ && std::ranges::any_of(labels_, &label_map::is_fitted);
  auto problem = rows.problems.begin();
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    if (problem != rows.problems.end() && problem->row == row) {
      spend(rows, *problem++);
      continue;
    }
    if (finds_labels)
      targets_[row] = find_labels(rows, row);
    else
      targets_[row] = 0.0F;
    if (targets_[row] && audit_)
      audit_->observe(rows, row);
    if (has_marks)
      check_decimal_marks(rows, row);
  }
  return targets_;
}

std::optional<float> file_check::find_labels(const extracted_rows& rows, std::uint32_t row) {
  float first = 0;
  for (std::size_t number = 0; number < labels_.size(); ++number) {
    const label_map& labels = labels_[number];
    if (!labels.is_fitted())
      continue;
    const std::optional<float> target = known_targets_[number].get(
        rows, row, number, [&](const label& name) { return labels.find(name); });
    if (!target) {
      spend(rows, {file_.label_columns.at(number), labels.why_unknown(rows.label_of(row, number)),
                   true, row});
      return std::nullopt;
    }
    (number == 0 ? first : later_targets_[row * (labels_.size() - 1) + number - 1]) = *target;
  }
  return first;
}

void file_check::spend(const extracted_rows& rows, const row_problem& problem) {
  const std::uint64_t line = rows.lines[problem.row];
  const std::string message = fmt::format("{}: {}", place(line, problem.column), problem.reason);
  if (!problem.may_be_skipped)
    throw bad_input("{}", message);
  const std::uint32_t count = rows.line_counts.empty() ? 1 : rows.line_counts[problem.row];
  budget_.spend(count == 1 ? message
                           : fmt::format("{} (a quoted cell takes this row on to line {})", message,
                                         ended_.lines + line + count - 1));
}

void file_check::check_decimal_marks(const extracted_rows& rows, std::size_t row) {
  const marked_number* newest = nullptr;
  const auto note = [&](const std::optional<marked_number>& number, std::uint64_t& first_line) {
    if (number && number->row == row && first_line == 0) {
      first_line = ended_.lines + rows.lines[row];
      newest = &*number;
    }
  };
  note(rows.with_point, point_line_);
  note(rows.with_comma, comma_line_);
  if (newest == nullptr || point_line_ == 0 || comma_line_ == 0)
    return;
  throw bad_input(
      "{}: \"{}\" is ambiguous, as line {} has a number with a point and line {} one with a comma; "
      "set data.decimal to \",\" or \".\", and the other then groups thousands",
      place(rows.lines[row], newest->column), excerpt(newest->text), point_line_, comma_line_);
}

void file_check::end_piece(const piece_report& report) {
  ended_.lines += report.lines;
  ended_.repeated_headers += report.repeated_headers;
  ended_.separator_rows += report.separator_rows;
}

void file_check::require_sound() const {
  if (const std::string problem = audit_ ? audit_->finding() : ""; !problem.empty())
    throw bad_input("{}: {}", file_.name, problem);
}

std::string file_check::place(std::uint64_t line, std::string_view column) const {
  return fmt::format("{}, {} {}{}{}", file_.name, file_.unit, ended_.lines + line,
                     column.empty() ? "" : ", ", column);
}

std::string file_check::place_of_label(const extracted_rows& rows, std::size_t row,
                                       std::size_t number) const {
  return place(rows.lines[row], file_.label_columns.at(number));
}

std::string file_check::describe() const {
  return comma_line_ == 0 ? file_.layout : file_.layout + ", decimal commas";
}

std::vector<std::string> file_check::notes() const {
  std::vector<std::string> lines = file_.notes;
  if (ended_.repeated_headers > 0)
    lines.push_back(
        fmt::format("ignored lines that repeat the header: {}", ended_.repeated_headers));
  if (ended_.separator_rows > 0)
    lines.push_back(fmt::format("ignored lines of only separators: {}", ended_.separator_rows));
  return lines;
}

}  // namespace troupe::internal
