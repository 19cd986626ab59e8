#include "learning/data/csv/separator_detection.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "learning/data/csv/header_detection.hpp"
#include "learning/data/csv/placement.hpp"

namespace troupe::internal {
namespace {

/// Whether the sample has the separator `other` only as padding or within numbers.
bool explains(const csv_sample& sample, std::string_view other, const csv_dialect& dialect) {
  const decimal_style style = dialect.numbers_with(sample.syntax.separator);
  return std::ranges::all_of(sample.rows, [&](const sample_row& row) {
    return std::ranges::all_of(row.cells, [&](const std::string& cell) {
      return cell.find(other) == std::string::npos ||
             parse_number(cell, style).status == number_status::fine;
    });
  });
}

/// How well the rows suit the job with one separator: by all their cells, then by their count.
std::tuple<std::size_t, std::size_t, std::size_t> score(const csv_sample& sample,
                                                        const csv_expectation& expected) {
  csv_layout layout = start_layout(sample);
  std::size_t fitting = 0;
  std::size_t counted = 0;
  const std::span rows{sample.rows};
  const bool placed = place_by_position(rows, expected, layout).empty();
  for (std::size_t row = 0; placed && row < rows.size(); ++row) {
    if (rows[row].cells.size() != layout.cells)
      continue;
    ++counted;
    fitting += examine_first_row(rows.subspan(row, 1), layout, expected).misfits == 0 ? 1 : 0;
  }
  // Among labelled rows, a reading that leaves no column out comes first.
  const bool is_whole = std::ranges::count(layout.places, csv_layout::absent) == 0;
  return {fitting + (expected.labelled && is_whole && fitting > 0 ? rows.size() : 0), counted,
          usual_cells(rows)};
}

}  // namespace

const csv_sample& choose_separator(const text_file& file, std::span<const csv_sample> samples,
                                   const csv_expectation& expected) {
  std::vector<std::tuple<std::size_t, std::size_t, std::size_t>> scores;
  scores.reserve(samples.size());
  for (const csv_sample& sample : samples)
    scores.push_back(score(sample, expected));
  const std::size_t best = std::ranges::max_element(scores) - scores.begin();
  std::vector<const csv_sample*> rivals{&samples[best]};
  for (std::size_t other = 0; other < scores.size(); ++other) {
    const auto [fitting, counted, cells] = scores[other];
    if (other != best && fitting > 0 && fitting == std::get<0>(scores[best]) && cells > 1)
      rivals.push_back(&samples[other]);
  }
  for (const csv_sample* sample : rivals) {
    if (std::ranges::all_of(rivals, [&](const csv_sample* rival) {
          return rival == sample || explains(*sample, rival->syntax.separator, expected.dialect);
        }))
      return *sample;
  }
  throw file.refuse(rivals[0]->rows.front().line,
                    fmt::format("the separator is ambiguous, as the rows suit both {} and {}; "
                                "set data.separator",
                                describe_separator(rivals[0]->syntax.separator),
                                describe_separator(rivals[1]->syntax.separator)));
}

}  // namespace troupe::internal
