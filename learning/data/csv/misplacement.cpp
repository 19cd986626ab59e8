#include "learning/data/csv/misplacement.hpp"

#include <algorithm>
#include <set>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Whether every second cell of every row is empty.
bool has_doubled_separators(std::span<const sample_row> rows) {
  return !rows.empty() && std::ranges::all_of(rows, [](const sample_row& row) {
    for (std::size_t place = 1; place < row.cells.size(); place += 2) {
      if (!row.cells[place].empty())
        return false;
    }
    return row.cells.size() >= 3 && row.cells.size() % 2 == 1;
  });
}

/// One of the label column's texts, if most rows have none of the model's classes there. A word or
/// two, or -1, may be a placeholder.
std::string foreign_labels(std::span<const sample_row> rows, const csv_layout& layout,
                           const csv_expectation& expected) {
  const label_map& labels = expected.labels.front();
  const decimal_style style = expected.dialect.numbers_with(layout.syntax.separator);
  const std::size_t place = layout.places.front();
  std::set<std::string> texts;
  std::size_t count = 0;
  bool has_number = false;
  for (const sample_row& row : rows) {
    if (place >= row.cells.size())
      continue;
    const parsed_number number = expected.cells.label_number(row.cells[place], style);
    if (number.status == number_status::missing ||
        labels.find(labels.read(row.cells[place], number)))
      continue;
    ++count;
    has_number = has_number || (number.status == number_status::fine && number.value != -1);
    texts.insert(row.cells[place]);
  }
  return (has_number || texts.size() >= 3) && 2 * count > rows.size() ? *texts.begin() : "";
}

}  // namespace

bool begins_with_row_numbers(std::span<const sample_row> rows, const csv_layout& layout) {
  if (layout.header_line != 0 && !layout.names.empty() && layout.names.front().empty())
    return true;
  std::vector<std::uint64_t> numbers(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].cells.empty() || !parse_index(rows[row].cells.front(), numbers[row]) ||
        (row > 0 && numbers[row] <= numbers[row - 1]))
      return false;
  }
  // Those of a filtered table have gaps, and so few might ascend by chance.
  return rows.size() >= 8 || (rows.size() >= 3 && numbers.back() < rows.size() + 1);
}

std::string why_misplaced(std::span<const sample_row> rows, const csv_layout& layout,
                          const csv_expectation& expected) {
  if (!layout.is_positional || expected.rules == reading_rules::verbatim)
    return {};
  const std::string& separator = layout.syntax.separator;
  const auto is_between = [](std::size_t place) {
    return place != csv_layout::absent && place % 2 == 1;
  };
  if (separator != "," && separator != "\t" && separator != ";" &&
      std::ranges::any_of(layout.places, is_between) && has_doubled_separators(rows)) {
    return fmt::format(
        R"(the separator "{0}" always comes doubled, so every second column is empty; set )"
        R"(data.separator to "{0}{0}")",
        excerpt(separator));
  }
  // Only where the label may be left out can another column take its place.
  const bool has_room = !expected.labelled && expected.columns.all.front().is_target() &&
                        layout.places.front() != csv_layout::absent;
  if (!expected.dialect.columns_are_hint || !has_room)
    return {};
  // Where a label that is not read came first, row numbers in its place shift nothing.
  const bool label_is_first = layout.places.front() == 0;
  const bool reads_first = std::ranges::count(layout.places, 0) > 0 && !label_is_first;
  const bool is_numbered = begins_with_row_numbers(rows, layout);
  constexpr std::string_view remedy =
      "remove any column that training did not have (in pandas, with index=False), or name all "
      "columns in data.columns, with \"0\", \"1\", ... for those that the job counts";
  if (is_numbered && reads_first && !expected.columns.has_row_numbers) {
    return fmt::format(
        "the first column looks like row numbers, which the training data had not, so every column "
        "would be read one place off; {}",
        remedy);
  }
  const std::string foreign =
      expected.labels.front().has_classes() ? foreign_labels(rows, layout, expected) : "";
  if (foreign.empty() || label_is_first)
    return {};
  return fmt::format(
      "column {} was the label in training, but here it holds values such as \"{}\", so the "
      "columns are not in their places; {}",
      layout.places.front() + 1, excerpt(foreign), remedy);
}

}  // namespace troupe::internal
