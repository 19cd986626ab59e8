#pragma once

// Takes apart what troupe-arrow-reader sends, and trusts none of it. Whatever breaks the protocol
// is thrown as `arrow_protocol::malformed_frame`.

#include <compare>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/arrow/protocol.hpp"
#include "learning/data/columns/typed_column.hpp"

namespace troupe::internal {

struct stored_column {
  std::string name;
  /// In Arrow's words, and safe to print.
  std::string type_name;
  arrow_protocol::column_shape shape = arrow_protocol::column_shape::value;
  arrow_protocol::wire_type type = arrow_protocol::wire_type::null;
};

struct stored_group {
  /// May be `arrow_protocol::unknown_rows`.
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
};

struct stored_schema {
  std::vector<stored_column> columns_at(std::span<const std::uint32_t> places) const;

  std::vector<stored_column> columns;
  std::vector<stored_group> groups;
};

stored_schema decode_schema(std::string_view frame);
std::string encode_schema(const stored_schema& schema);

/// A row with a text that is not UTF-8. That text is given as null.
struct garbled_cell {
  std::uint32_t row = 0;
  std::size_t column = 0;

  auto operator<=>(const garbled_cell&) const = default;
};

/// Its texts lie in the frame, or in `spelt`.
struct decoded_batch {
  std::uint32_t rows = 0;
  std::vector<typed_column> columns;
  /// Ascending.
  std::vector<garbled_cell> garbled;
  /// Binary values that are no text, as `0x` and hexadecimal digits.
  std::deque<std::string> spelt;
};

/// `columns` are those that were asked for. Reuses the memory of `out`.
void decode_batch(std::string_view frame, std::span<const stored_column> columns,
                  decoded_batch& out);

}  // namespace troupe::internal
