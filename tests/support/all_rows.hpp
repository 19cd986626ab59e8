#pragma once

#include "learning/data/batch_reader.hpp"

namespace troupe::internal {

inline batch all_rows(const std::shared_ptr<const dataset>& data) {
  batch rows;
  batch_reader(data, {static_cast<std::uint32_t>(data->rows())}, 0, 1).read(0, rows);
  return rows;
}

}  // namespace troupe::internal
