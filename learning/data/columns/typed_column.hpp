#pragma once

// What every reader of tables gives, and all that features see of a file.

#include <cstdint>
#include <string_view>
#include <vector>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// The type of a column's values, and the member of `typed_column` that holds them.
enum class value_type : std::uint8_t {
  text,              ///< `texts`: UTF-8, unquoted and not yet trimmed. It may spell any other type.
  integer,           ///< `integers`.
  unsigned_integer,  ///< `integers`, as the bits of 64 unsigned ones.
  boolean,           ///< `integers`: 0 or 1.
  date,              ///< `integers`: days since 1970.
  timestamp,         ///< `integers`: microseconds since 1970, in UTC.
  float32,           ///< `reals`. Each stands for its shortest decimal, as a text file has it.
  float64,           ///< `reals`.
};

/// What one row has in a column.
enum class cell_shape : std::uint8_t {
  value,   ///< Exactly one value, which may be null.
  list,    ///< Any number of values. A null list has none.
  nested,  ///< An object, or a list of lists. It has no values, and no meaning as a feature.
};

/// Some rows of one column. Its texts last until its reader is asked for more.
struct typed_column {
  value_type type = value_type::text;
  std::vector<std::string_view> texts;
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  /// For each value, whether it is null. Empty if none is.
  std::vector<std::uint8_t> nulls;

  /// For each row, its shape and where its values end. Both are empty if each row has one value.
  std::vector<cell_shape> shapes;
  std::vector<std::uint32_t> ends;

  cell_shape shape_of(std::size_t row) const {
    return shapes.empty() ? cell_shape::value : shapes[row];
  }

  range values_of(std::size_t row) const {
    if (ends.empty())
      return {row, 1};
    const std::size_t first = row == 0 ? 0 : ends[row - 1];
    return {first, ends[row] - first};
  }

  bool is_null(std::size_t value) const { return !nulls.empty() && nulls[value] != 0; }

  /// Empties it and keeps its memory.
  void clear() {
    texts.clear();
    integers.clear();
    reals.clear();
    nulls.clear();
    shapes.clear();
    ends.clear();
  }
};

}  // namespace troupe::internal
