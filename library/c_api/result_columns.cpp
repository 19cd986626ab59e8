#include "library/c_api/result_columns.hpp"

#include <limits>

void troupe_results::expect(std::size_t count, troupe_column_type type) {
  gathered_column added{type};
  if (type == TROUPE_COLUMN_TEXT)
    added.integers.push_back(0);
  columns_.insert(columns_.end(), count, added);
}

void troupe_results::begin(const std::vector<std::string>& names) {
  for (std::size_t place = 0; place < names.size(); ++place)
    columns_.at(place).name = names[place];
}

void troupe_results::add(std::string_view cell) {
  gathered_column& column = columns_[next_++];
  column.bytes += cell;
  column.integers.push_back(std::ssize(column.bytes));
}

void troupe_results::add(float number) {
  columns_[next_++].numbers.push_back(number);
}

void troupe_results::add_count(std::size_t count) {
  columns_[next_++].integers.push_back(static_cast<std::int64_t>(count));
}

void troupe_results::add_absent() {
  if (columns_[next_].type == TROUPE_COLUMN_TEXT)
    add("");
  else
    add(std::numeric_limits<float>::quiet_NaN());
}

void troupe_results::end_line(std::uint64_t row) {
  rows.push_back(static_cast<std::int64_t>(row));
  next_ = 0;
}

void troupe_results::finish() {
  for (const gathered_column& column : columns_) {
    troupe_column view{column.name.c_str(), column.type, column.numbers.data(), nullptr};
    if (column.type == TROUPE_COLUMN_INT64) {
      view.values = column.integers.data();
    } else if (column.type == TROUPE_COLUMN_TEXT) {
      view.values = column.bytes.data();
      view.offsets = column.integers.data();
    }
    views.push_back(view);
  }
}

size_t troupe_results_lines(const troupe_results* results) {
  return results->rows.size();
}

const troupe_column* troupe_results_columns(const troupe_results* results, size_t* count) {
  *count = results->views.size();
  return results->views.data();
}

const int64_t* troupe_results_rows(const troupe_results* results) {
  return results->rows.data();
}

const char* troupe_results_report(const troupe_results* results) {
  return results->report.c_str();
}

void troupe_results_free(troupe_results* results) {
  delete results;
}
