#include "learning/scoring/row_sample.hpp"

#include <span>
#include <unordered_set>
#include <utility>

#include "learning/base/random.hpp"

namespace troupe::internal {
namespace {

/// With fewer, dropping whole groups would leave a poor sample, or none.
constexpr std::size_t many_groups = 64;
constexpr double share_left_by_thinning = 0.8;

constexpr random_stream group_lots(0, "groups");
constexpr random_stream row_lots(0, "rows");

/// Uniform in [0, 1), and finer than a float, since a share may become tiny.
double draw_lot(const random_stream& lots, std::uint64_t position) {
  return static_cast<double>(lots.bits(position) >> 11U) * 0x1p-53;
}

template <class Value>
void append_share(const std::vector<Value>& from, std::size_t row, std::size_t rows,
                  std::vector<Value>& out) {
  const std::size_t width = from.size() / rows;
  const std::span<const Value> own = std::span(from).subspan(row * width, width);
  out.insert(out.end(), own.begin(), own.end());
}

}  // namespace

void append_row(const batch& from, std::size_t row, batch& out) {
  for (std::size_t source = 0; source < from.sources.size(); ++source)
    append_share(from.sources[source], row, from.rows, out.sources[source]);
  for (std::size_t source = 0; source < from.keys.size(); ++source) {
    if (from.keys[source].ends.empty())
      continue;
    const std::span<const key_entry> own = from.keys[source].row(row);
    key_rows& keys = out.keys[source];
    keys.entries.insert(keys.entries.end(), own.begin(), own.end());
    keys.ends.push_back(keys.entries.size());
  }
  append_share(from.labels, row, from.rows, out.labels);
  append_share(from.groups, row, from.rows, out.groups);
  out.weights.push_back(from.weights[row]);
  out.label_count = from.label_count;
  ++out.rows;
}

void row_sample::add(const batch& more) {
  if (rows_.rows == 0)
    rows_.clear(more.sources.size());
  for (std::size_t row = 0; row < more.rows; ++row, ++seen_) {
    if (more.weights[row] == 0 || !keeps(more, row, seen_))
      continue;
    append_row(more, row, rows_);
    numbers_.push_back(seen_);
    while (is_too_large())
      thin();
  }
}

bool row_sample::keeps(const batch& from, std::size_t row, std::uint64_t number) const {
  // A row that is in no group counts as one of its own.
  const std::uint64_t group =
      from.groups.empty() || from.groups[row] == 0 ? number : from.groups[row];
  return draw_lot(group_lots, group) < group_share_ && draw_lot(row_lots, number) < row_share_;
}

bool row_sample::is_too_large() const {
  std::size_t bytes = 0;
  for (const std::vector<float>& values : rows_.sources)
    bytes += std::span(values).size_bytes();
  for (const key_rows& keys : rows_.keys)
    bytes += std::span(keys.entries).size_bytes() + std::span(keys.ends).size_bytes();
  return rows_.rows > most_rows_ || bytes > most_bytes;
}

void row_sample::thin() {
  const std::unordered_set<std::uint64_t> groups(rows_.groups.begin(), rows_.groups.end());
  (groups.size() >= many_groups ? group_share_ : row_share_) *= share_left_by_thinning;
  const batch earlier = std::exchange(rows_, {});
  const std::vector<std::uint64_t> numbers = std::exchange(numbers_, {});
  rows_.clear(earlier.sources.size());
  for (std::size_t row = 0; row < earlier.rows; ++row) {
    if (keeps(earlier, row, numbers[row])) {
      append_row(earlier, row, rows_);
      numbers_.push_back(numbers[row]);
    }
  }
}

}  // namespace troupe::internal
