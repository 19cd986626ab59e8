#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/text/records.hpp"

namespace troupe::internal {

/// Where the cells lie in a record that has no quotes, and a separator of one byte. Reusing one
/// saves allocations.
class cell_bounds {
 public:
  /// Returns the count of cells. If that is above `most_columns`, it is only the count so far.
  std::size_t find(std::string_view text, char separator);

  /// Takes the text of the last `find`.
  std::string_view cell(const char* text, std::size_t place) const {
    return {text + starts_[place], starts_[place + 1] - starts_[place] - 1};
  }

 private:
  /// Where each cell begins, and then where another would.
  std::vector<std::uint32_t> starts_;
};

/// Reusing one saves allocations.
struct split_record {
  /// They point into the record, or into `unquoted`.
  std::vector<std::string_view> cells;
  std::string unquoted;
  cell_bounds bounds;
};

enum class split_status : std::uint8_t { fine, bad_quotes, too_many_cells };

/// Cuts a record into `out.cells`, which are unquoted but not trimmed. After a fault, the cells
/// before the faulty one are there.
split_status split_cells(std::string_view text, const record_syntax& syntax, quote_escape escape,
                         split_record& out);

}  // namespace troupe::internal
