#include "learning/init/table_sample.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_sampled_cells = 2'400'000;
constexpr std::size_t most_sampled_bytes = std::size_t{128} << 20U;
constexpr bounds<std::size_t> sampled_rows{200, 60'000};
constexpr std::size_t most_noticed_words = 12;
constexpr std::size_t most_noticed_labels = 200;

std::size_t bytes_of(std::span<const std::string> cells) {
  std::size_t bytes = 0;
  for (const std::string& cell : cells)
    bytes += cell.size();
  return bytes;
}

}  // namespace

std::string sampled_column::reference() const {
  return index ? std::to_string(*index) : json_string(name);
}

std::string sampled_column::title() const {
  return index ? fmt::format("{}_{}", name.empty() ? "column" : name, *index) : name;
}

table_sampler::table_sampler(std::vector<sampled_column> columns, const cell_rules& rules)
    : rules_(&rules),
      sample_{.columns = std::move(columns)},
      capacity_(std::clamp(most_sampled_cells / (sample_.columns.size() + 1), sampled_rows.least,
                           sampled_rows.most)) {
  for (std::size_t place = 0; place < sample_.columns.size(); ++place) {
    if (sample_.columns[place].unreadable.empty())
      read_.push_back(place);
  }
  noticed_.resize(read_.size());
}

std::string table_sampler::spell(std::size_t number, const column_cells& cells, std::size_t row) {
  std::string& unreadable = sample_.columns[read_[number]].unreadable;
  if (!unreadable.empty())
    return {};
  try {
    return std::string(trim(cells.spell(row)));
  } catch (const cell_problem&) {
    unreadable = "it holds objects, lists of lists or times outside the calendar";
    return {};
  }
}

/// Whether the row has something that the earlier ones had not.
bool table_sampler::notice(std::span<const column_cells> cells, std::size_t row) {
  bool is_new = false;
  std::optional<bool> lacks_labels;
  for (std::size_t number = 0; number < read_.size(); ++number) {
    sampled_column& column = sample_.columns[read_[number]];
    const bool is_label = column.is_label;
    const bool are_typed = cells[number].are_typed();
    column.has_texts = column.has_texts || !are_typed;
    std::set<std::string>& noticed = noticed_[number];
    const bool has_room = noticed.size() < (is_label ? most_noticed_labels : most_noticed_words);
    // To spell each float, only to find that it is no word, would take most of the time.
    const bool is_usual = noticed.size() >= 2 && are_typed && cells[number].is_finite_real(row);
    if ((!has_room || is_usual) && !is_label)
      continue;
    std::string cell = spell(number, cells[number], row);
    const decimal_style style = cells[number].style();
    if (is_label)
      lacks_labels = lacks_labels.value_or(true) && rules_->is_missing(cell, style);
    // A second value shows that a column is not constant, however rare it is.
    if (has_room &&
        (is_label || noticed.size() < 2 || parse_number(cell, style).status != number_status::fine))
      is_new = noticed.insert(std::move(cell)).second || is_new;
  }
  sample_.unlabelled_rows += lacks_labels.value_or(false) ? 1 : 0;
  return is_new;
}

void table_sampler::add_row(std::span<const column_cells> cells, std::size_t row) {
  kept_row kept{sample_.rows_read++};
  // Rows at even distances could all be alike, as where labels alternate.
  if (notice(cells, row) && unusual_rows_ < capacity_ / 4)
    ++unusual_rows_;
  else
    kept.draw = XXH3_64bits(&kept.place, sizeof kept.place);
  if (kept.draw > threshold_)
    return;
  for (std::size_t number = 0; number < read_.size(); ++number)
    kept.cells.push_back(spell(number, cells[number], row));
  kept_bytes_ += bytes_of(kept.cells);
  rows_.push_back(std::move(kept));
  if (rows_.size() > capacity_ || kept_bytes_ > most_sampled_bytes)
    thin_out();
}

void table_sampler::thin_out() {
  threshold_ -= threshold_ / 4;
  std::erase_if(rows_, [&](const kept_row& row) { return row.draw > threshold_; });
  kept_bytes_ = 0;
  for (const kept_row& row : rows_)
    kept_bytes_ += bytes_of(row.cells);
}

table_sample table_sampler::finish() {
  for (sampled_column& column : sample_.columns)
    column.cells.resize(rows_.size());
  for (kept_row& row : rows_) {
    for (std::size_t number = 0; number < read_.size(); ++number)
      sample_.columns[read_[number]].cells[sample_.places.size()] = std::move(row.cells[number]);
    sample_.places.push_back(row.place);
  }
  rows_.clear();
  return std::move(sample_);
}

}  // namespace troupe::internal
