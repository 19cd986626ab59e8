#include "learning/data/csv/header_detection.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace troupe::internal {
namespace {

bool recurs(std::span<const sample_row> rows, std::size_t place) {
  const auto& first = rows.front().cells;
  return !first[place].empty() && std::ranges::any_of(rows.subspan(1), [&](const sample_row& row) {
    return row.cells.size() == first.size() && row.cells[place] == first[place] &&
           row.text != rows.front().text;
  });
}

void examine_label(std::span<const sample_row> rows, std::size_t place, decimal_style style,
                   const label_map& labels, const cell_rules& cells, row_evidence& out) {
  const auto label_in = [&](const sample_row& row) {
    return labels.read(row.cells[place], parse_number(row.cells[place], style));
  };
  const label first = label_in(rows.front());
  out.has_label = true;
  out.label_recurs = out.label_recurs || recurs(rows, place);
  if (!first.is_text || (labels.is_fitted() && labels.find(first))) {
    ++out.fits;
  } else if (cells.label_number(first.text, style).status == number_status::missing) {
    ++out.nameless;
  } else if (labels.is_fitted()) {
    ++out.misfits;
  } else if (!out.odd_label) {
    out.odd_label = rows.size() > 1 && std::ranges::all_of(rows, [&](const sample_row& row) {
                      return row.text == rows.front().text || place >= row.cells.size() ||
                             !label_in(row).is_text;
                    });
  }
}

/// Whether the first of `rows` may be the `0,1,2,...` that pandas writes for unnamed columns.
bool counts_columns(std::span<const sample_row> rows) {
  const std::vector<std::string>& cells = rows.front().cells;
  bool above_words = false;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    if (cells[place] != std::to_string(place))
      return false;
    above_words = above_words || std::ranges::all_of(rows.subspan(1), [&](const sample_row& row) {
                    return place < row.cells.size() &&
                           parse_number(row.cells[place], decimal_style::either).status ==
                               number_status::malformed;
                  });
  }
  // So few numbers could well be data.
  return cells.size() >= 6 || (above_words && rows.size() >= 10);
}

bool has_names(const csv_expectation& expected) {
  return std::ranges::any_of(expected.columns.all, [](const column& each) {
    return !each.name.empty() && each.is_required();
  });
}

row_verdict classify_by_cells(std::span<const sample_row> rows, const csv_layout& layout,
                              const csv_expectation& expected) {
  const row_evidence seen = examine_first_row(rows, layout, expected);
  if (const std::size_t texts = seen.misfits + (seen.odd_label ? 1 : 0); texts > 0) {
    if (seen.fits == 0 && !seen.label_recurs && (texts > 1 || !seen.category_recurs))
      return row_verdict::header;
    // A misfit will be reported as a bad row.
    return seen.misfits > 0 ? row_verdict::data : row_verdict::unclear;
  }
  if (counts_columns(rows))
    return row_verdict::unclear;
  if (seen.fits > 0 || seen.label_recurs)
    return row_verdict::data;
  // Among few rows, a label need not recur.
  if (seen.has_label && rows.size() >= 10)
    return row_verdict::unclear;
  return seen.category_recurs || seen.nameless > 0 || has_names(expected) ? row_verdict::data
                                                                          : row_verdict::unclear;
}

}  // namespace

row_evidence examine_first_row(std::span<const sample_row> rows, const csv_layout& layout,
                               const csv_expectation& expected) {
  const decimal_style style = expected.dialect.numbers_with(layout.syntax.separator);
  row_evidence result;
  for (std::size_t number = 0; number < layout.places.size(); ++number) {
    const std::size_t place = layout.places[number];
    if (place == csv_layout::absent)
      continue;
    const column& each = expected.columns.all[number];
    const number_status status = expected.cells.number(rows.front().cells[place], style).status;
    if (each.role == column_role::label) {
      examine_label(rows, place, style, expected.labels[number], expected.cells, result);
    } else if (!each.holds_numbers) {
      result.category_recurs = result.category_recurs || recurs(rows, place);
      result.nameless += status == number_status::missing ? 1 : 0;
    } else if (status == number_status::missing) {
      ++result.nameless;
    } else {
      ++(status == number_status::malformed ? result.misfits : result.fits);
    }
  }
  for (const std::string& cell : rows.front().cells)
    result.nameless += parse_number(cell, style).status == number_status::fine ? 1 : 0;
  return result;
}

std::size_t header_candidate(const csv_sample& sample, const csv_layout& layout,
                             const csv_expectation& expected) {
  const std::span rows{sample.rows};
  const auto full = std::ranges::find_if(rows, [&](const sample_row& row) {
    return row.cells.size() == layout.cells && (row.filled_cells() > 1 || layout.width == 1);
  });
  const std::size_t row = full - rows.begin();
  return full != rows.end() &&
                 classify_by_cells(rows.subspan(row), layout, expected) != row_verdict::data
             ? row
             : 0;
}

row_verdict classify_first_row(std::span<const sample_row> rows, const csv_layout& layout,
                               const csv_expectation& expected) {
  const bool whole = rows.front().cells.size() == layout.cells;
  if (!expected.dialect.header)
    return whole ? classify_by_cells(rows, layout, expected) : row_verdict::data;
  if (!expected.dialect.header_is_hint || !whole)
    return row_verdict::header;
  const row_evidence seen = examine_first_row(rows, layout, expected);
  const bool is_data = seen.misfits == 0 && seen.fits > 0 && !counts_columns(rows);
  return is_data ? row_verdict::unclear : row_verdict::header;
}

}  // namespace troupe::internal
