#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "learning/base/numbers.hpp"
#include "learning/data/features/column_cells.hpp"

namespace troupe::internal {

struct sampled_column {
  /// As a job names it, in JSON: by its name, or else by its index.
  std::string reference() const;

  /// Its name, or one such as `column_3`.
  std::string title() const;

  /// Empty if the file gives it none.
  std::string name;
  /// Its place, if its name is empty or not its alone.
  std::optional<std::size_t> index;
  bool is_label = false;
  /// Why no feature can read it, or empty.
  std::string unreadable;
  /// False if its file gives its values a type, so that no decimal mark applies to it.
  bool has_texts = false;
  /// Trimmed, as a CSV file would hold them. A list is JSON.
  std::vector<std::string> cells;
};

/// Some rows of a table, in its order.
struct table_sample {
  std::vector<sampled_column> columns;
  /// For each row, how many were read before it.
  std::vector<std::uint64_t> places;
  std::uint64_t rows_read = 0;
  /// Those of them in which every label is missing.
  std::uint64_t unlabelled_rows = 0;
  /// Whether the table has no rows but those that were read.
  bool is_whole = true;
  /// False for text that has no line with the names of its columns.
  bool has_header = true;
  /// How its texts write numbers, if the job does not say.
  decimal_style style = decimal_style::point;
};

/// Keeps a random share of the rows that it is shown, in bounded memory. It also keeps the first
/// row with each class and with each word among numbers, since one such row can stop a job.
class table_sampler {
 public:
  /// The columns have no cells yet. It refers to `rules`.
  table_sampler(std::vector<sampled_column> columns, const cell_rules& rules);

  /// `cells` has one for each column that is not unreadable.
  void add_row(std::span<const column_cells> cells, std::size_t row);

  std::uint64_t rows_read() const { return sample_.rows_read; }

  /// Ends its work.
  table_sample finish();

 private:
  struct kept_row {
    std::uint64_t place = 0;
    /// A row is kept while this is at most `threshold_`.
    std::uint64_t draw = 0;
    std::vector<std::string> cells;
  };

  std::string spell(std::size_t number, const column_cells& cells, std::size_t row);
  bool notice(std::span<const column_cells> cells, std::size_t row);
  void thin_out();

  const cell_rules* rules_;
  table_sample sample_;
  /// The places of the columns that are read, and the unusual cells that each has had.
  std::vector<std::size_t> read_;
  std::vector<std::set<std::string>> noticed_;
  std::size_t capacity_;
  std::size_t unusual_rows_ = 0;
  std::vector<kept_row> rows_;
  std::size_t kept_bytes_ = 0;
  std::uint64_t threshold_ = UINT64_MAX;
};

}  // namespace troupe::internal
