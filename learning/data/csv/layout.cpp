// A header is found by the names that the job uses, if it can be. Otherwise the separator is the
// one with which most rows fit the job, and the first row is classified by its cells.

#include "learning/data/csv/layout.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/csv/header_detection.hpp"
#include "learning/data/csv/misplacement.hpp"
#include "learning/data/csv/placement.hpp"
#include "learning/data/csv/sample.hpp"
#include "learning/data/csv/separator_detection.hpp"

namespace troupe::internal {
namespace {

/// The row that has most of the names that the job uses.
struct name_match {
  const csv_sample* sample = nullptr;
  std::size_t row = 0;
  std::size_t found = 0;
  /// One of the names that it lacks, or empty.
  std::string lacking;
};

/// Spreadsheets write an empty row as its separators. Without labels, that could be a real one, and
/// so could an empty line if there is only one column.
void set_blanks(std::span<const sample_row> rows, const csv_expectation& expected,
                csv_layout& layout) {
  const bool labelled = expected.labelled;
  const std::size_t label = expected.columns.with_role(column_role::label).empty()
                                ? csv_layout::absent
                                : layout.places.front();
  layout.syntax.separators_are_rows =
      !labelled && std::ranges::none_of(rows, [&](const sample_row& row) {
        return label < row.cells.size() && !row.cells[label].empty();
      });
  layout.syntax.blanks_are_rows = layout.cells == 1 && !labelled;
}

class layout_finder {
 public:
  layout_finder(text_file& file, const csv_expectation& expected)
      : file_(file), expected_(expected), samples_(take_samples(file, expected)) {}

  std::optional<csv_layout> find() const {
    refuse_too_wide();
    if (samples_.empty() ||
        std::ranges::any_of(samples_, [](const csv_sample& each) { return each.rows.empty(); }))
      return std::nullopt;
    const name_match match = match_names();
    const bool named = match.found > 0 && match.lacking.empty();
    if (!named && !has_positions())
      throw no_header(match);
    const csv_sample& sample = named ? *match.sample : choose_separator(file_, samples_, expected_);
    csv_layout layout = named ? with_named_header(sample, match.row) : by_content(sample);
    const auto below =
        std::ranges::upper_bound(sample.rows, layout.header_line, {}, &sample_row::line);
    const std::span rows{below, sample.rows.end()};
    refuse_grouped_numbers(file_, rows, layout, expected_);
    if (const std::string problem = why_misplaced(rows, layout, expected_); !problem.empty())
      throw file_.refuse(sample.rows.front().line, problem);
    layout.has_row_numbers = begins_with_row_numbers(rows, layout);
    set_blanks(rows, expected_, layout);
    return layout;
  }

 private:
  const csv_dialect& dialect() const { return expected_.dialect; }

  bool has_positions() const {
    return !dialect().columns.empty() ||
           std::ranges::all_of(expected_.columns.all, [](const column& each) {
             return each.index || !each.is_required();
           });
  }

  void refuse_too_wide() const {
    for (const csv_sample& sample : samples_) {
      if (!sample.rows.empty() && sample.rows.front().too_wide) {
        throw file_.refuse(sample.rows.front().line,
                           fmt::format("has more than the limit of {} columns; keep such data as "
                                       "LIBSVM, or check data.separator",
                                       most_columns));
      }
    }
  }

  name_match match_names() const {
    std::vector<std::string> wanted;
    for (const column& each : expected_.columns.all) {
      for (const std::string& name : {each.name, each.last_name}) {
        if (!name.empty() && each.is_required())
          wanted.push_back(name);
      }
    }
    name_match best;
    for (const csv_sample& sample :
         std::span{samples_}.first(wanted.empty() ? 0 : samples_.size())) {
      for (std::size_t row = 0; row < sample.rows.size(); ++row) {
        const name_match match = match_row(sample, row, wanted);
        if (best.sample == nullptr || rank(match) > rank(best))
          best = match;
        if (match.lacking.empty())
          break;
      }
    }
    return best;
  }

  static name_match match_row(const csv_sample& sample, std::size_t row,
                              const std::vector<std::string>& wanted) {
    name_match match{&sample, row};
    const name_index lookup(sample.rows[row].cells);
    for (const std::string& name : wanted) {
      if (lookup.find(name))
        ++match.found;
      else if (match.lacking.empty())
        match.lacking = name;
    }
    return match;
  }

  static std::pair<std::size_t, std::size_t> rank(const name_match& match) {
    return {match.found, match.sample->rows[match.row].cells.size()};
  }

  error no_header(const name_match& best) const {
    const sample_row& row = best.sample->rows[best.row];
    const std::string lack = no_such_column(best.lacking, row.cells);
    if (best.found > 0)
      return file_.refuse(row.line, "the header has " + lack);
    if (row.text.starts_with("{\""))
      return file_.refuse(row.line, R"(is JSON, and no header; set data.format to "jsonl")");
    return file_.refuse(
        row.line,
        fmt::format(
            "no header names the job's columns. If the file has none, name its columns in "
            "data.columns; otherwise check data.separator and data.comment. This line has {}",
            lack));
  }

  void set_header(const csv_sample& sample, std::size_t row, csv_layout& layout) const {
    const sample_row& header = sample.rows[row];
    layout.head_bytes = header.end_byte;
    layout.header_line = header.line;
    layout.title_lines = row;
    // With one column, a row could well be the same text.
    if (header.cells.size() > 1)
      layout.syntax.header = header.text;
  }

  csv_layout with_header(const csv_sample& sample, std::size_t row) const {
    csv_layout layout = start_layout(sample);
    const std::span rows{sample.rows};
    const std::string problem =
        place_by_header(rows[row], rows.subspan(row + 1), expected_, layout);
    if (!problem.empty())
      throw file_.refuse(rows[row].line, problem);
    set_header(sample, row, layout);
    return layout;
  }

  csv_layout with_named_header(const csv_sample& sample, std::size_t row) const {
    const std::span rows{sample.rows};
    if (dialect().header == false && !dialect().header_is_hint) {
      throw file_.refuse(rows[row].line,
                         "holds the columns' names, but data.header is false; set it "
                         "to true, or remove the line");
    }
    csv_layout layout = with_header(sample, row);
    // Columns that were given by index have their names from a header that was inferred.
    layout.header_is_inferred = !dialect().header && dialect().columns.empty() && has_positions();
    for (std::size_t above = 0; above < row; ++above) {
      if (rows[above].cells.size() != layout.cells ||
          2 * rows[above].filled_cells() <= layout.width)
        continue;
      const row_evidence evidence = examine_first_row(rows.subspan(above), layout, expected_);
      if (evidence.misfits == 0 &&
          (evidence.fits > 0 || evidence.label_recurs || !evidence.has_label)) {
        throw file_.refuse(
            rows[above].line,
            fmt::format("looks like a row of data, but the header is below it, on line "
                        "{}; move the header to the top",
                        rows[row].line));
      }
    }
    return layout;
  }

  csv_layout by_content(const csv_sample& sample) const {
    const std::span rows{sample.rows};
    csv_layout layout = start_layout(sample);
    if (const std::string problem = place_by_position(rows, expected_, layout); !problem.empty())
      throw file_.refuse(rows.front().line, problem);
    if (dialect().header == false)
      return layout;
    const std::size_t row = header_candidate(sample, layout, expected_);
    const row_verdict found = classify_first_row(rows.subspan(row), layout, expected_);
    if (found == row_verdict::unclear) {
      throw file_.refuse(rows[row].line,
                         "it is ambiguous whether this line is a header or data; set "
                         "data.header to true or false");
    }
    if (found == row_verdict::data) {
      layout.first_row = rows.front().text;
    } else if (dialect().columns.empty()) {
      layout = with_header(sample, row);
      layout.header_is_inferred = !dialect().header;
    } else if (dialect().header) {
      set_header(sample, row, layout);
    } else {
      throw file_.refuse(rows[row].line,
                         "looks like a header, but has other names than data.columns; "
                         "set data.header to true, and data.columns replaces it");
    }
    return layout;
  }

  text_file& file_;
  const csv_expectation& expected_;
  std::vector<csv_sample> samples_;
};

}  // namespace

std::optional<csv_layout> find_layout(text_file& file, const csv_expectation& expected) {
  try {
    std::optional<csv_layout> layout = layout_finder(file, expected).find();
    while (!layout && file.extend_sample())
      layout = layout_finder(file, expected).find();
    return layout;
  } catch (const error&) {
    // Names in another encoding match nothing.
    file.require_characters(file.sample().size());
    throw;
  }
}

}  // namespace troupe::internal
