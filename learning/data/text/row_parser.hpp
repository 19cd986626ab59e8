#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "learning/base/numbers.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/text/records.hpp"

namespace troupe::internal {

/// Thrown by a parser. Whoever knows the file and line makes an error of it.
struct bad_row {
  /// Such as `column 3 (age)`.
  std::string column;
  std::string reason;
  /// False if it casts doubt on how other rows are read or counted.
  bool may_be_skipped = true;
};

/// A row's fields, checked but not yet hashed or transformed. Its views point into the record or
/// into itself. Reusing one saves allocations.
struct parsed_row {
  std::string_view label_text;
  parsed_number label_number;
  float weight = 1;
  /// NaN where missing.
  std::vector<double> numbers;
  /// As they are hashed.
  std::vector<std::string_view> categories;
  /// With indices in the numbering of the training files.
  std::vector<key_entry> features;
  /// The last cell with a decimal point, and the last with a decimal comma, each counted from 1.
  std::size_t point_cell = 0;
  std::size_t comma_cell = 0;

  /// All of the row's cells, unquoted.
  std::vector<std::string_view> cells;
  std::string unquoted;
  /// The categories that differ from their cells.
  std::deque<std::string> respelt;
};

/// Watches the good rows of one file for a sign that all of them are misread.
class file_audit {
 public:
  virtual ~file_audit() = default;

  virtual void observe(const parsed_row& row) = 0;

  /// What the rows so far show to be wrong, and the remedy. Empty if nothing.
  virtual std::string finding() const = 0;
};

/// Knows how one file is laid out. Threads may share it.
class row_parser {
 public:
  virtual ~row_parser() = default;

  virtual const record_syntax& syntax() const = 0;

  /// Throws `bad_row`.
  virtual void parse(std::string_view text, parsed_row& out) const = 0;

  /// The weight of a row that is known to be good.
  virtual float weight(std::string_view /*text*/, parsed_row& /*scratch*/) const { return 1; }

  /// For messages.
  virtual std::string label_column() const = 0;
  virtual std::string column_at(std::size_t cell) const = 0;

  /// The column that holds a byte of the record.
  virtual std::string column_of_byte(std::string_view text, std::size_t byte) const = 0;

  /// Throws `bad_row` if a good row of several lines is more likely several rows.
  virtual void check_lines(std::string_view /*text*/) const {}

  /// A text that parses as `text` does, without what the model ignores.
  virtual std::string shorten(std::string_view text, parsed_row& /*scratch*/) const {
    return std::string(text);
  }

  /// Adds the texts that `stream_options::keep` asks for, empty where a bad row lacks them.
  virtual void keep(std::string_view text, const parsed_row& row,
                    std::vector<std::string>& out) const = 0;

  /// For people: what was detected, such as `separator ";", header on line 3`.
  virtual std::string describe() const = 0;

  /// For people: what is not read, each as the rest of a sentence that begins with the file.
  virtual std::vector<std::string> notes() const { return {}; }
};

}  // namespace troupe::internal
