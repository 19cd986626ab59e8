#pragma once

#include <memory>
#include <string>
#include <vector>

#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {

/// A table whose columns have names, wherever it lies. It must outlive its readers.
class table_source {
 public:
  virtual ~table_source() = default;

  /// What messages call it.
  virtual std::string name() const = 0;

  virtual std::unique_ptr<table_reader> open(const table_request& request) const = 0;

  /// In their order.
  virtual std::vector<std::string> column_names() const = 0;
};

}  // namespace troupe::internal
