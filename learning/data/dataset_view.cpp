#include "learning/data/dataset_view.hpp"

#include <cmath>

namespace troupe::internal {

void subset_view::count_rows() {
  starts_.push_back({});
  for (const std::uint32_t count : whole().block_rows()) {
    const block_start start = starts_.back();
    const std::uint64_t own = count_between(start.row, start.row + count);
    block_rows_.push_back(static_cast<std::uint32_t>(own));
    starts_.push_back({start.row + count, start.rank + own});
  }
}

/// The sets share the whole, so only one of them counts it.
std::uint64_t subset_view::resident_bytes() const {
  return part_ == data_part::train ? whole().resident_bytes() : 0;
}

std::vector<row_location> subset_view::skipped_rows() const {
  std::vector<row_location> ours;
  for (const row_location skipped : whole().skipped_rows()) {
    const std::uint64_t first = starts_[skipped.block].row;
    const std::uint64_t row = first + skipped.row;
    if (count_between(row, row + 1) > 0)
      ours.push_back({skipped.block, static_cast<std::uint32_t>(count_between(first, row))});
  }
  return ours;
}

/// Shrinks with the share, so that a window spans no more blocks than one of the whole does.
std::uint32_t subset_view::window_rows() const {
  const block_start end = starts_.back();
  const double share = static_cast<double>(end.rank) / static_cast<double>(end.row);
  return static_cast<std::uint32_t>(std::ceil(whole().window_rows() * share));
}

std::span<const row_location> subset_view::in_whole(std::span<const row_location> rows) const {
  thread_local std::vector<row_location> found;
  found.resize(rows.size());
  for (std::size_t slot = 0; slot < rows.size(); ++slot) {
    const std::uint32_t block = rows[slot].block;
    const block_start start = starts_[block];
    const std::uint64_t row = find(start, starts_[block + 1].row, rows[slot].row);
    found[slot] = {block, static_cast<std::uint32_t>(row - start.row)};
  }
  return found;
}

}  // namespace troupe::internal
