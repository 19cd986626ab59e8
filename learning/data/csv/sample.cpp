#include "learning/data/csv/sample.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/csv/cells.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view common_separators = ",\t;|";
constexpr std::size_t most_sample_rows = 256;
constexpr std::size_t most_sample_cells = 4 * most_columns;

/// Excel reads the separator from a first line such as `sep=;`.
std::optional<std::string_view> announced_separator(std::string_view line) {
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"'))
    line = line.substr(1, line.size() - 2);
  if (line.size() != 5 || lower_case(line.substr(0, 4)) != "sep=" ||
      common_separators.find(line.back()) == std::string_view::npos)
    return std::nullopt;
  return line.substr(4);
}

csv_sample sample_with(std::string_view separator, const text_file& file, std::string_view text,
                       std::size_t head_bytes, const csv_expectation& expected) {
  csv_sample result{{.separator = std::string(separator),
                     .quotes = expected.dialect.quotes.value_or(true),
                     .backslashes = expected.rules == reading_rules::canonical,
                     .tabs_are_blank = separator != "\t",
                     .comment = expected.comment},
                    head_bytes};
  std::uint64_t line = file.line() + (head_bytes > 0 ? 1 : 0);
  std::size_t cells = 0;
  split_record split;
  std::optional<sample_row> blank;
  for (std::size_t first = head_bytes;
       first < text.size() && result.rows.size() < most_sample_rows && cells < most_sample_cells;) {
    const record found = *first_record(text.substr(first), true, result.syntax);
    first += found.stride;
    sample_row row{found.text, line, first};
    line += found.lines;
    if (found.kind != record_kind::row)
      continue;
    const bool is_escaped = may_have_backslashes(found.text, result.syntax) &&
                            split_cells(found.text, result.syntax, quote_escape::backslash,
                                        split) == split_status::fine;
    const split_status status =
        is_escaped ? split_status::fine
                   : split_cells(found.text, result.syntax, quote_escape::doubled, split);
    row.too_wide = status == split_status::too_many_cells;
    cells += split.cells.size();
    for (const std::string_view cell :
         std::span{split.cells}.first(status == split_status::fine ? split.cells.size() : 0))
      row.cells.emplace_back(trim(cell));
    if (status != split_status::fine || row.filled_cells() > 0)
      result.rows.push_back(std::move(row));
    else if (!blank && row.cells.size() > 1)
      blank = std::move(row);
  }
  // Without labels, a row may well have nothing but missing values.
  if (result.rows.empty() && blank && !expected.labelled)
    result.rows.push_back(std::move(*blank));
  return result;
}

}  // namespace

std::size_t sample_row::filled_cells() const {
  return cells.size() - std::ranges::count(cells, std::string());
}

std::vector<csv_sample> take_samples(text_file& file, const csv_expectation& expected) {
  const csv_dialect& dialect = expected.dialect;
  const std::string_view text = file.sample();
  if (text.empty())
    return {};
  const record first = *first_record(text, true, {});
  const auto announced = announced_separator(first.text);
  const std::size_t head_bytes = announced ? first.stride : 0;
  if (announced && (!dialect.separator || dialect.separator_is_hint))
    return {sample_with(*announced, file, text, head_bytes, expected)};
  std::vector<csv_sample> samples;
  if (dialect.separator) {
    samples.push_back(sample_with(*dialect.separator, file, text, head_bytes, expected));
    if (!dialect.separator_is_hint || usual_cells(samples.front().rows) > 1)
      return samples;
  }
  for (const char& byte : common_separators) {
    const std::string_view separator(&byte, 1);
    if (separator != dialect.separator &&
        (separator == "," || text.find(separator) != std::string_view::npos))
      samples.push_back(sample_with(separator, file, text, head_bytes, expected));
  }
  return samples;
}

std::size_t usual_cells(std::span<const sample_row> rows) {
  std::map<std::size_t, std::size_t> counts;
  for (const sample_row& row : rows)
    counts[row.cells.size()] += row.cells.empty() ? 0 : 1;
  const auto usual =
      std::ranges::max_element(rows, {}, [&](const auto& row) { return counts[row.cells.size()]; });
  return usual == rows.end() ? 0 : usual->cells.size();
}

void refuse_grouped_numbers(const text_file& file, std::span<const sample_row> rows,
                            const csv_layout& layout, const csv_expectation& expected) {
  if (expected.dialect.numbers_with(layout.syntax.separator) != decimal_style::either)
    return;
  std::optional<error> doubt;
  for (std::size_t number = 0; number < layout.places.size(); ++number) {
    const column& each = expected.columns.all[number];
    const std::size_t place = layout.places[number];
    if ((each.role != column_role::label && !each.holds_numbers) || !each.is_required())
      continue;
    const sample_row* pointed = nullptr;
    bool has_whole = false;
    std::size_t count = 0;
    for (const sample_row& row : rows) {
      const std::string_view cell =
          place < row.cells.size() ? row.cells[place] : std::string_view();
      const parsed_number value = parse_number(cell, decimal_style::either);
      if (value.status != number_status::fine)
        continue;
      if (value.mark == ',' || std::abs(value.value) >= 1000 ||
          parse_number(cell, decimal_style::grouped_comma).status != number_status::fine)
        return;
      ++count;
      has_whole = has_whole || value.mark == 0;
      pointed = pointed == nullptr && value.mark == '.' ? &row : pointed;
    }
    const bool are_many = count >= 10 && expected.rules == reading_rules::canonical;
    if (pointed != nullptr && (has_whole || are_many) && !doubt) {
      doubt = file.refuse(
          pointed->line,
          fmt::format(R"("{}" in column {} is ambiguous, as its point may group thousands; set )"
                      R"(data.decimal to "," if it does, or else to ".")",
                      pointed->cells[place], place + 1));
    }
  }
  if (doubt)
    throw error(*doubt);
}

}  // namespace troupe::internal
