#include "learning/data/csv/placement.hpp"

#include <algorithm>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {
namespace {

/// Whether the rows that have `cells` cells hold nothing from the cell at `width` on.
bool ends_blank(std::span<const sample_row> rows, std::size_t cells, std::size_t width) {
  return std::ranges::all_of(rows, [&](const sample_row& row) {
    return row.cells.size() != cells ||
           std::ranges::all_of(std::span{row.cells}.subspan(width), &std::string::empty);
  });
}

/// Rows may end in separators, if they all do.
void set_width(std::size_t width, std::span<const sample_row> rows, csv_layout& layout) {
  const std::size_t usual = usual_cells(rows);
  const bool exact =
      std::ranges::any_of(rows, [&](const auto& row) { return row.cells.size() == width; });
  layout.width = width;
  layout.cells = usual > width && !exact && ends_blank(rows, usual, width) ? usual : width;
}

std::string require_places(const csv_expectation& expected, csv_layout& layout) {
  for (std::size_t number = 0; number < layout.places.size(); ++number) {
    const column& each = expected.columns.all[number];
    std::size_t& place = layout.places[number];
    if (place < layout.width)
      continue;
    if (each.is_required() && place == csv_layout::absent)
      return fmt::format("for data.{} there is {}", each.key(),
                         no_such_column(each.title(), layout.names));
    if (each.is_required()) {
      return fmt::format(
          "data.{} needs the column with index {}, but with the separator {} there are only {} "
          "columns, counted from 0; check the index and data.separator",
          each.key(), place, describe_separator(layout.syntax.separator), layout.width);
    }
    place = csv_layout::absent;
  }
  return {};
}

/// Takes a label or a weight that is not needed out of a layout that has too many columns for the
/// rows.
std::string leave_out(std::size_t count, const csv_expectation& expected, csv_layout& layout) {
  const std::vector<column>& all = expected.columns.all;
  std::vector<std::size_t> spare;
  for (std::size_t number = 0; all[number].is_target(); ++number) {
    if (!all[number].is_required() && layout.places[number] < layout.width)
      spare.push_back(layout.places[number]);
  }
  if (count > spare.size())
    return {};
  std::ranges::sort(spare, std::greater{});
  if (count < spare.size() && spare.front() != spare.back() + spare.size() - 1) {
    if (spare.size() > 2) {
      return "it is ambiguous which of the labels and the weight are missing; leave out all, or "
             "name the columns in data.columns";
    }
    return "one column is missing, which is ambiguous, as it may be the label or the weight; leave "
           "out both, or name the columns in data.columns";
  }
  for (const std::size_t gone : std::span{spare}.first(count)) {
    for (std::size_t& place : layout.places)
      place = place == gone ? csv_layout::absent
                            : place - (place > gone && place != csv_layout::absent ? 1 : 0);
    if (gone < layout.names.size())
      layout.names.erase(layout.names.begin() + static_cast<std::ptrdiff_t>(gone));
  }
  // Of a label and a weight side by side, it is not known which one is left.
  for (std::size_t number = 0; all[number].is_target(); ++number)
    layout.places[number] = all[number].is_required() ? layout.places[number] : csv_layout::absent;
  layout.cells = layout.width -= count;
  return {};
}

}  // namespace

std::string place_by_header(const sample_row& header, std::span<const sample_row> rows,
                            const csv_expectation& expected, csv_layout& layout) {
  const auto& all = expected.columns.all;
  const auto is_unnamed = [](const column& each) {
    return each.name.empty() && each.is_required();
  };
  layout.places.assign(all.size(), csv_layout::absent);
  std::size_t width = header.cells.size();
  if (expected.columns.width != 0 && std::ranges::any_of(all, is_unnamed)) {
    csv_layout counted;
    layout.is_positional = true;
    const table_columns& columns = expected.columns;
    for (const column& each : all)
      counted.places.push_back(each.index.value_or(csv_layout::absent));
    counted.width = columns.width;
    if (width < columns.width) {
      if (std::string problem = leave_out(columns.width - width, expected, counted);
          !problem.empty())
        return problem;
    }
    set_width(counted.width, {&header, 1}, layout);
    if (layout.cells != width)
      return fmt::format(
          "the header has {} columns, but the training data has {}, and the job "
          "counts them; give the same columns",
          width, columns.width);
    layout.places = counted.places;
  } else {
    for (std::size_t number = 0; number < all.size(); ++number)
      layout.places[number] = all[number].name.empty() ? *all[number].index : csv_layout::absent;
  }
  // A header may end in separators that its rows do not have.
  if (const std::size_t usual = usual_cells(rows);
      usual > 0 && usual < width && ends_blank({&header, 1}, width, usual))
    width = usual;
  layout.names.assign(header.cells.begin(),
                      header.cells.begin() + static_cast<std::ptrdiff_t>(width));
  set_width(width, rows, layout);
  const name_index lookup(layout.names);
  for (std::size_t number = 0; number < all.size(); ++number) {
    const column& each = all[number];
    if (each.name.empty())
      continue;
    if ((expected.labelled || each.is_input()) && lookup.is_repeated(each.name))
      return fmt::format("the header has the column \"{}\" twice; rename one", excerpt(each.name));
    layout.places[number] = lookup.find(each.name).value_or(csv_layout::absent);
  }
  return require_places(expected, layout);
}

std::string place_by_position(std::span<const sample_row> rows, const csv_expectation& expected,
                              csv_layout& layout) {
  layout.is_positional = true;
  layout.names = expected.dialect.columns;
  const name_index lookup(layout.names);
  layout.places.clear();
  for (const column& each : expected.columns.all) {
    if (lookup.is_repeated(each.title()))
      return fmt::format("data.columns has \"{}\" twice; rename one", excerpt(each.title()));
    layout.places.push_back((layout.names.empty() ? each.index : lookup.find(each.title()))
                                .value_or(csv_layout::absent));
  }
  const std::size_t usual = usual_cells(rows);
  const std::size_t known = layout.names.empty() ? expected.columns.width : layout.names.size();
  set_width(known != 0 ? known : usual, rows, layout);
  // Labelled rows of which some have a weight have not all left it out.
  const auto is_full = [&](const sample_row& row) { return row.cells.size() == layout.width; };
  if (usual < layout.width && !(expected.labelled && std::ranges::any_of(rows, is_full))) {
    if (std::string problem = leave_out(layout.width - usual, expected, layout); !problem.empty())
      return problem;
  }
  return require_places(expected, layout);
}

}  // namespace troupe::internal
