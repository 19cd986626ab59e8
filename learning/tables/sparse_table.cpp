#include "learning/tables/sparse_table.hpp"

#include <algorithm>
#include <vector>

#include "config/error.hpp"
#include "learning/tables/key_group.hpp"
#include "learning/tables/table_snapshot.hpp"
#include "learning/tables/table_updater.hpp"

namespace troupe::internal {

struct sparse_table::state {
  state(table_settings table, range shards)
      : held(std::move(table), shards),
        dim(held.settings.dim),
        updater(held),
        group(held.settings),
        absent_values(group.capacity() * dim) {}

  /// Reads the group that begins at `keys[begin]`.
  void read_group(std::span<const std::uint64_t> keys, std::size_t begin, bool first_if_absent,
                  std::span<float> out) {
    group.locate(held, keys, begin, table_words::head_words + dim);
    if (first_if_absent)
      group.write_first_values_of_absent(keys, absent_values.data());
    else
      std::fill_n(absent_values.data(), group.absent.size() * dim, 0.0F);
    for (std::size_t index = 0; index < group.absent.size(); ++index)
      copy_row(&absent_values[index * dim], dim, &out[group.absent[index].position * dim]);
    for (const key_location& place : group.present) {
      copy_row(place.shard->rows.at(place.row) + table_words::head_words, dim,
               &out[place.position * dim]);
    }
  }

  float* restore(record_store& store, std::uint64_t key, std::uint32_t update) {
    float* const words = store.at(store.add(key, mix_key(key)));
    table_words::set_last_update(words, update);
    last_update = std::max(last_update, update);
    return words;
  }

  held_shards held;
  const std::size_t dim;
  std::uint32_t last_update = 0;
  table_updater updater;
  key_group group;
  std::vector<float> absent_values;
};

sparse_table::sparse_table(table_settings settings, range shards)
    : state_(std::make_shared<state>(std::move(settings), shards)) {}

sparse_table::sparse_table(sparse_table&& other) noexcept = default;
sparse_table& sparse_table::operator=(sparse_table&& other) noexcept = default;
sparse_table::~sparse_table() = default;

void sparse_table::pull(std::span<const std::uint64_t> keys, pull_kind kind,
                        std::span<float> out) const {
  state& table = *state_;
  const std::size_t dim = table.dim;
  if (out.size() != keys.size() * dim)
    throw failure("table {}: a pull's keys and values differ in number", table.held.settings.name);
  const bool first_if_absent =
      kind == pull_kind::training && !table.held.settings.needs_admission();
  for (std::size_t begin = 0; begin < keys.size(); begin += table.group.capacity())
    table.read_group(keys, begin, first_if_absent, out);
}

std::optional<std::uint64_t> sparse_table::apply(const table_update& update) {
  state& table = *state_;
  const std::string& name = table.held.settings.name;
  if (update.number > most_table_updates) {
    throw failure("table {} has had its limit of {} updates; go on with train.init_from", name,
                  most_table_updates);
  }
  if (update.number <= table.last_update)
    throw failure("table {}: update {} came after {}", name, update.number, table.last_update);
  if (update.gradient.size() != update.keys.size() * table.dim ||
      update.occurrences.size() != update.keys.size())
    throw failure("table {}: an update's keys, counts and gradients differ in number", name);

  const std::lock_guard guard(table.held.lock);
  table.last_update = static_cast<std::uint32_t>(update.number);
  const std::optional<std::uint64_t> not_finite = table.updater.apply(update);
  table.held.evict(table.last_update);
  return not_finite;
}

row_values sparse_table::read_rows(std::span<const std::uint64_t> keys) const {
  state& table = *state_;
  row_values found{std::vector<float>(keys.size() * table.dim), std::vector<bool>(keys.size())};
  for (std::size_t begin = 0; begin < keys.size(); begin += table.group.capacity()) {
    table.read_group(keys, begin, true, found.values);
    for (const key_location& place : table.group.present)
      found.has_row[place.position] = true;
  }
  return found;
}

void sparse_table::write_rows(std::span<const std::uint64_t> keys, std::span<const float> values,
                              std::uint64_t update) {
  state& table = *state_;
  if (update < table.last_update || update > most_table_updates) {
    throw failure("table {}: rows of update {} came after {}", settings().name, update,
                  table.last_update);
  }
  if (values.size() != keys.size() * table.dim)
    throw failure("table {}: the keys and values to write differ in number", settings().name);
  const std::lock_guard guard(table.held.lock);
  table.last_update = static_cast<std::uint32_t>(update);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    table.held.shard_for(keys[index])
        .write_row(keys[index], values.subspan(index * table.dim, table.dim), table.last_update);
  }
}

void sparse_table::evict(std::uint64_t update) {
  const std::lock_guard guard(state_->held.lock);
  state_->held.evict(static_cast<std::uint32_t>(update));
}

const table_settings& sparse_table::settings() const {
  return state_->held.settings;
}

std::uint64_t sparse_table::last_update() const {
  return state_->last_update;
}

std::shared_ptr<table_snapshot> sparse_table::snapshot() {
  return std::make_shared<table_snapshot>(std::shared_ptr<held_shards>(state_, &state_->held),
                                          state_->last_update);
}

std::uint64_t sparse_table::rows() const {
  std::uint64_t count = 0;
  for (const table_shard& shard : state_->held.shards)
    count += shard.rows.size();
  return count;
}

std::uint64_t sparse_table::memory_bytes() const {
  std::uint64_t bytes = 0;
  for (const table_shard& shard : state_->held.shards)
    bytes += shard.rows.memory_bytes() + shard.waiting.memory_bytes();
  return bytes;
}

void sparse_table::restore_row(std::uint64_t key, std::uint32_t last_update,
                               std::span<const float> body) {
  record_store& store = state_->held.shard_for(key).rows;
  float* const words = state_->restore(store, key, last_update);
  std::fill(std::copy(body.begin(), body.end(), words + table_words::head_words),
            words + store.words(), 0.0F);
}

void sparse_table::restore_waiting(std::uint64_t key, std::uint32_t last_update,
                                   std::uint32_t count) {
  table_words::set_count(state_->restore(state_->held.shard_for(key).waiting, key, last_update),
                         count);
  state_->updater.expect_waiting_keys();
}

}  // namespace troupe::internal
