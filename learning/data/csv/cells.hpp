#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "learning/data/text/row_parser.hpp"

namespace troupe::internal {

inline constexpr std::size_t most_columns = 100'000;

enum class split_status : std::uint8_t { fine, bad_quotes, too_many_cells };

/// Cuts a record into `out.cells`, which are unquoted but not trimmed. After a fault, the cells
/// before the faulty one are there.
split_status split_cells(std::string_view text, const record_syntax& syntax, quote_escape escape,
                         parsed_row& out);

/// Writes a cell so that `split_cells` reads it back, in quotes if it needs them.
void append_cell(std::string_view cell, const record_syntax& syntax, std::string& out);

}  // namespace troupe::internal
