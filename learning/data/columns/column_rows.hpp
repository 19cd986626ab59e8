#pragma once

#include "learning/data/columns/typed_column.hpp"

namespace troupe::internal {

/// Fills an empty column with one or more rows of another. Their texts stay where they are.
inline void copy_rows(const typed_column& all, range rows, typed_column& out) {
  const auto copy_part = [](const auto& from, range part, auto& to) {
    if (!from.empty())
      to.assign(from.begin() + part.first, from.begin() + part.end());
  };
  const std::size_t first = all.values_of(rows.first).first;
  const range values{first, all.values_of(rows.end() - 1).end() - first};
  out.type = all.type;
  copy_part(all.texts, values, out.texts);
  copy_part(all.integers, values, out.integers);
  copy_part(all.reals, values, out.reals);
  copy_part(all.nulls, values, out.nulls);
  copy_part(all.shapes, rows, out.shapes);
  copy_part(all.ends, rows, out.ends);
  for (std::uint32_t& end : out.ends)
    end -= static_cast<std::uint32_t>(first);
}

}  // namespace troupe::internal
