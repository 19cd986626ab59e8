// A key without a row stands at its first value, in the groups and at the master alike, so a new
// row travels as a change like any other. Only keys that have a row in their group are ever sent.

#include "learning/tables/table_sync.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// Those of `keys` that have a row, with their values.
keyed_rows rows_among(const sparse_table& table, std::vector<std::uint64_t> keys) {
  const std::size_t dim = table.settings().dim;
  const row_values found = table.read_rows(keys);
  keyed_rows rows{std::move(keys)};
  rows.values.reserve(found.values.size());
  std::size_t kept = 0;
  for (std::size_t index = 0; index < rows.keys.size(); ++index) {
    if (found.has_row[index]) {
      rows.keys[kept++] = rows.keys[index];
      const float* const row = &found.values[index * dim];
      rows.values.insert(rows.values.end(), row, row + dim);
    }
  }
  rows.keys.resize(kept);
  return rows;
}

void require_whole_rows(const sparse_table& table, std::size_t keys, std::size_t values) {
  if (values != keys * table.settings().dim) {
    throw failure("table {}: a sync has {} values for {} keys, but a row has {}",
                  table.settings().name, values, keys, table.settings().dim);
  }
}

}  // namespace

struct table_changes::state {
  std::size_t dim = 1;
  /// The keys noted since the last `take`, and where each one's baseline begins. Any other row is
  /// its own baseline.
  absl::flat_hash_map<std::uint64_t, std::size_t> starts;
  std::vector<float> baselines;
};

table_changes::table_changes(std::uint32_t dim) : state_(std::make_unique<state>()) {
  state_->dim = dim;
}

table_changes::table_changes(table_changes&& other) noexcept = default;
table_changes::~table_changes() = default;

void table_changes::note(const sparse_table& working, std::span<const std::uint64_t> keys) {
  auto& [dim, starts, baselines] = *state_;
  const row_values found = working.read_rows(keys);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const auto [start, is_new] = starts.try_emplace(keys[index], baselines.size());
    baselines.resize(starts.size() * dim);
    // An evicted row starts afresh. Against its old baseline, that would be a change which takes
    // back what the other groups have learned.
    if (is_new || !found.has_row[index])
      std::copy_n(&found.values[index * dim], dim, &baselines[start->second]);
  }
}

keyed_rows table_changes::take(const sparse_table& working) {
  auto& [dim, starts, baselines] = *state_;
  std::vector<std::uint64_t> keys;
  keys.reserve(starts.size());
  for (const auto& noted : starts)
    keys.push_back(noted.first);
  std::ranges::sort(keys);
  keyed_rows changes = rows_among(working, std::move(keys));
  for (std::size_t index = 0; index < changes.keys.size(); ++index) {
    const float* const baseline = &baselines[starts.at(changes.keys[index])];
    for (std::size_t column = 0; column < dim; ++column)
      changes.values[index * dim + column] -= baseline[column];
  }
  starts.clear();
  baselines.clear();
  return changes;
}

void table_changes::merge(sparse_table& working, std::span<const std::uint64_t> keys,
                          std::span<const float> global) {
  require_whole_rows(working, keys.size(), global.size());
  auto& [dim, starts, baselines] = *state_;
  const row_values local = working.read_rows(keys);
  std::vector<float> merged(global.begin(), global.end());
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const auto start = starts.find(keys[index]);
    if (start == starts.end())
      continue;
    float* const baseline = &baselines[start->second];
    if (local.has_row[index]) {
      for (std::size_t column = 0; column < dim; ++column)
        merged[index * dim + column] += local.values[index * dim + column] - baseline[column];
    }
    std::copy_n(&global[index * dim], dim, baseline);
  }
  working.write_rows(keys, merged, working.last_update());
  working.evict(working.last_update());
}

struct table_master::state {
  struct group_record {
    /// The update of its own at which it last came.
    std::uint64_t update = 0;
    absl::flat_hash_set<std::uint64_t> unseen;
  };

  /// A group that stays away would otherwise gather every key that ever had a row.
  void forget_evicted(group_record& group) const {
    if (group.unseen.size() <= 2 * global.rows())
      return;
    const keyed_rows held = rows_among(global, {group.unseen.begin(), group.unseen.end()});
    group.unseen = {held.keys.begin(), held.keys.end()};
  }

  sparse_table global;
  std::vector<group_record> groups;
};

table_master::table_master(sparse_table start, std::uint32_t groups)
    : state_(std::make_unique<state>(
          state{std::move(start), std::vector<state::group_record>(groups)})) {}

table_master::table_master(table_master&& other) noexcept = default;
table_master::~table_master() = default;

keyed_rows table_master::exchange(std::uint32_t group, std::span<const std::uint64_t> keys,
                                  std::span<const float> changes, float scale,
                                  std::uint64_t update) {
  auto& [global, groups] = *state_;
  require_whole_rows(global, keys.size(), changes.size());
  state::group_record& sender = groups.at(group);
  sender.update = update;

  std::vector<float> values = global.read_rows(keys).values;
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] += scale * changes[index];
  global.write_rows(keys, values, std::max(update, global.last_update()));
  for (state::group_record& each : groups)
    each.unseen.insert(keys.begin(), keys.end());

  std::vector<std::uint64_t> due(sender.unseen.begin(), sender.unseen.end());
  sender.unseen.clear();
  std::ranges::sort(due);
  keyed_rows answer = rows_among(global, std::move(due));

  // Rows age by the slowest group, which may be using one that the others have left.
  global.evict(std::ranges::min_element(groups, {}, &state::group_record::update)->update);
  for (state::group_record& each : groups)
    state_->forget_evicted(each);
  return answer;
}

std::uint64_t table_master::rows() const {
  return state_->global.rows();
}

}  // namespace troupe::internal
