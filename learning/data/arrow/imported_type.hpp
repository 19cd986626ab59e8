#pragma once

// The types of Arrow's C data interface. Each means what it does in apps/arrow_reader/columns.cpp.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "learning/data/arrow/c_interface.hpp"
#include "learning/data/arrow/frames.hpp"

namespace troupe::internal {

/// How an array holds its values.
enum class array_layout : std::uint8_t {
  unread,  ///< A type that has no meaning as a feature.
  null,
  boolean,
  signed_integer,
  unsigned_integer,
  real,
  decimal,
  time,
  bytes,
  fixed_bytes,
  byte_views,
  // Those from here on have children.
  structure,
  dictionary,
  list,
  list_view,
  fixed_list,
};

struct imported_type {
  bool is_list() const { return layout >= array_layout::list; }

  std::string field_name;
  /// For messages.
  std::string name;
  array_layout layout = array_layout::unread;
  /// The bytes of a value, an offset or an index, or the values of a fixed list.
  std::int64_t width = 0;
  /// None unless its values are plain ones.
  std::optional<arrow_protocol::wire_type> sent_as;
  /// A decimal's scale, or what a time is multiplied by, or divided by if it is negative.
  std::int64_t scale = 0;
  bool has_signed_indices = false;
  bool is_uuid = false;
  /// A struct's fields, or the values of a list or a dictionary.
  std::vector<imported_type> children;
};

struct imported_column {
  stored_column stored;
  /// Which field it takes of each struct on the way to its values, the table's own first.
  std::vector<std::size_t> path;
};

/// Throws `arrow_protocol::malformed_frame` for a schema that breaks the specification.
imported_type import_type(const ArrowSchema& schema);

/// The fields of a struct, each followed by its own as `struct.field`.
std::vector<imported_column> columns_of(const imported_type& table);

}  // namespace troupe::internal
