#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/text/records.hpp"

namespace troupe::internal {

/// Reusing one saves allocations.
struct split_record {
  /// They point into the record, or into `unquoted`.
  std::vector<std::string_view> cells;
  std::string unquoted;
};

enum class split_status : std::uint8_t { fine, bad_quotes, too_many_cells };

/// Cuts a record into `out.cells`, which are unquoted but not trimmed. After a fault, the cells
/// before the faulty one are there.
split_status split_cells(std::string_view text, const record_syntax& syntax, quote_escape escape,
                         split_record& out);

}  // namespace troupe::internal
