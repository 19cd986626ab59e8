#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/ranges.hpp"
#include "learning/data/arrow/frames.hpp"
#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {

/// An open table with Arrow's types, whose rows come in groups. Errors name it.
class grouped_table {
 public:
  virtual ~grouped_table() = default;

  virtual const std::string& name() const = 0;
  virtual const stored_schema& schema() const = 0;

  /// Whether opening it again would copy it again, so that it should be read in one piece.
  virtual bool is_copy() const { return false; }

  /// Begins to read some row groups. `columns` are places in the schema, and have a meaning.
  virtual void start(range groups, std::span<const std::uint32_t> columns,
                     std::size_t batch_rows) = 0;

  /// Returns false once all their rows have come. The texts last until the next call.
  virtual bool next(decoded_batch& out) = 0;
};

/// For each wanted column its place in the schema, if it has one.
std::vector<std::optional<std::uint32_t>> find_stored_columns(const grouped_table& file,
                                                              const table_request& request);

/// A struct's fields stand in its place.
std::vector<std::string> innermost_names(const stored_schema& schema);

std::unique_ptr<table_reader> read_groups(std::unique_ptr<grouped_table> table,
                                          const table_request& request);

}  // namespace troupe::internal
