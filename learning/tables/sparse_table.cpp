// Keys are handled in groups. A group's cache misses overlap, and its rows stay in the cache
// while they are gathered into arrays for the optimizer and scattered back.

#include "learning/tables/sparse_table.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "config/error.hpp"
#include "learning/tables/first_values.hpp"
#include "learning/tables/table_snapshot.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_group_keys = 128;
constexpr std::size_t most_group_values = 1024;

/// A call of memcpy costs several times as much as one value.
void copy_values(const float* from, std::size_t dim, float* to) {
  if (dim == 1)
    *to = *from;
  else
    std::memcpy(to, from, dim * sizeof(float));
}

bool is_finite(const float* values, std::size_t count) {
  return std::all_of(values, values + count, [](float value) { return std::isfinite(value); });
}

/// Where a key of the group belongs.
struct location {
  table_shard* shard = nullptr;
  std::uint64_t hash = 0;
  std::uint32_t row = record_store::none;
  /// Its place among the keys of the update.
  std::size_t position = 0;
};

}  // namespace

struct sparse_table::state {
  state(table_settings table, range shards)
      : held(std::move(table), shards),
        first(held.settings),
        admission(held.settings.seed, held.settings.name + ".admit"),
        dim(held.settings.dim),
        group_keys(std::clamp<std::size_t>(most_group_values / dim, 1, most_group_keys)),
        gradients(group_keys * dim),
        values(gradients.size()),
        next_values(gradients.size()),
        parts(held.settings.rule->state_names().size(), gradients) {
    for (std::vector<float>& part : parts)
      part_starts.push_back(part.data());
  }

  table_shard& shard_for(std::uint64_t key) {
    const std::size_t index = shard_of(key) - held.numbers.first;
    if (index >= held.numbers.count)
      throw failure("table {}: key {} came to a Server without its shard", held.settings.name, key);
    return held.shards[index];
  }

  /// Sorts the group that begins at `keys[begin]` into `present` and `absent`.
  void locate(std::span<const std::uint64_t> keys, std::size_t begin, std::size_t words_needed) {
    present.resize(std::min(group_keys, keys.size() - begin));
    std::size_t position = begin;
    for (location& place : present) {
      place = {&shard_for(keys[position]), mix_key(keys[position]), record_store::none, position};
      place.shard->rows.prefetch_slot(place.hash);
      ++position;
    }
    for (location& place : present)
      place.row = place.shard->rows.prefetch_record(place.hash, words_needed);
    absent.clear();
    std::size_t found = 0;
    for (location place : present) {
      place.row = place.shard->rows.confirm(place.row, keys[place.position], place.hash);
      if (place.row == record_store::none)
        absent.push_back(place);
      else
        present[found++] = place;
    }
    present.resize(found);
  }

  void write_first_values_of_absent(std::span<const std::uint64_t> keys, float* out) {
    absent_keys.clear();
    for (const location& place : absent)
      absent_keys.push_back(keys[place.position]);
    first.write(absent_keys, out);
  }

  void read_group(std::span<const std::uint64_t> keys, std::size_t begin, bool first_if_absent,
                  std::span<float> out) {
    locate(keys, begin, table_words::head_words + dim);
    if (first_if_absent)
      write_first_values_of_absent(keys, values.data());
    else
      std::fill_n(values.data(), absent.size() * dim, 0.0F);
    for (std::size_t index = 0; index < absent.size(); ++index)
      copy_values(&values[index * dim], dim, &out[absent[index].position * dim]);
    for (const location& place : present) {
      copy_values(place.shard->rows.at(place.row) + table_words::head_words, dim,
                  &out[place.position * dim]);
    }
  }

  bool needs_admission() const {
    return held.settings.admit_count > 1 || held.settings.admit_probability < 1;
  }

  /// Counts a key that has no row, and tells whether it now gets one.
  bool admit(const location& place, std::uint64_t key, std::uint32_t occurrences,
             const random_stream& draws) {
    if (static_cast<double>(draws.bits(key) >> 11U) * 0x1p-53 >= held.settings.admit_probability)
      return false;
    record_store& waiting = place.shard->waiting;
    std::uint32_t number = waiting.find(key, place.hash);
    std::uint64_t count = occurrences;
    if (number != record_store::none) {
      place.shard->preserve(waiting, waiting.at(number));
      count += table_words::count(waiting.at(number));
    }
    if (count >= held.settings.admit_count || held.settings.admit_count == 1) {
      if (number != record_store::none)
        waiting.remove(number);
      return true;
    }
    if (number == record_store::none)
      number = waiting.add(key, place.hash);
    table_words::set_last_update(waiting.at(number), last_update);
    table_words::set_count(waiting.at(number), static_cast<std::uint32_t>(count));
    return false;
  }

  /// Leaves in `absent` the keys that get a row.
  void admit_absent(const table_update& update) {
    for (const location& place : absent)
      place.shard->waiting.prefetch_slot(place.hash);
    for (const location& place : absent) {
      if (place.shard->waiting.prefetch_record(place.hash, table_words::waiting_words) ==
          record_store::none)
        place.shard->waiting.prefetch_end();
    }
    const random_stream draws = admission.branch(update.number);
    std::size_t admitted = 0;
    for (const location place : absent) {
      const std::uint64_t key = update.keys[place.position];
      if (admit(place, key, update.occurrences[place.position], draws))
        absent[admitted++] = place;
      else if (!is_finite(&update.gradient[place.position * dim], dim))
        blame(key);
    }
    absent.resize(admitted);
  }

  /// Fills the optimizer's arrays. The keys in `absent` get their rows, and join `present`.
  void gather(const table_update& update) {
    for (const location& place : absent)
      place.shard->rows.prefetch_end();
    std::size_t offset = 0;
    for (const location& place : present) {
      const float* const row = place.shard->rows.at(place.row);
      place.shard->preserve(place.shard->rows, row);
      const float* from = row + table_words::head_words;
      copy_values(from, dim, &values[offset]);
      for (float* part : part_starts)
        copy_values(from += dim, dim, part + offset);
      offset += dim;
    }
    write_first_values_of_absent(update.keys, values.data() + offset);
    for (float* part : part_starts)
      std::fill_n(part + offset, absent.size() * dim, 0.0F);
    for (location place : absent) {
      place.row = place.shard->rows.add(update.keys[place.position], place.hash);
      present.push_back(place);
    }
    for (std::size_t index = 0; index < present.size(); ++index)
      copy_values(&update.gradient[present[index].position * dim], dim, &gradients[index * dim]);
  }

  void scatter() {
    std::size_t offset = 0;
    for (const location& place : present) {
      float* const row = place.shard->rows.at(place.row);
      table_words::set_last_update(row, last_update);
      float* to = row + table_words::head_words;
      copy_values(&next_values[offset], dim, to);
      for (const float* part : part_starts)
        copy_values(part + offset, dim, to += dim);
      offset += dim;
    }
  }

  void blame(std::uint64_t key) { not_finite = std::min(not_finite.value_or(key), key); }

  void blame_rows(const table_update& update) {
    for (const location& place : present) {
      const record_store& rows = place.shard->rows;
      if (!is_finite(rows.at(place.row) + table_words::head_words,
                     rows.words() - table_words::head_words) ||
          !is_finite(&update.gradient[place.position * dim], dim))
        blame(update.keys[place.position]);
    }
  }

  void update_group(const table_update& update, std::size_t begin) {
    locate(update.keys, begin, table_words::row_words(dim, parts.size()));
    if (needs_admission() || restored_waiting)
      admit_absent(update);
    gather(update);
    const std::span<const float> gradient{gradients.data(), present.size() * dim};
    bool finite =
        !update.factors.clips() || clip_gradient(update.factors, gradient, gradients.data());
    finite &= held.settings.rule->apply({update.number, gradient, values.data(), next_values.data(),
                                         part_starts, update.factors.rate_scale});
    scatter();
    if (!finite)
      blame_rows(update);
  }

  float* restore(record_store& store, std::uint64_t key, std::uint32_t update) {
    float* const words = store.at(store.add(key, mix_key(key)));
    table_words::set_last_update(words, update);
    last_update = std::max(last_update, update);
    return words;
  }

  held_shards held;
  const first_values first;
  const random_stream admission;
  const std::size_t dim;
  const std::size_t group_keys;
  std::uint32_t last_update = 0;
  /// Keys may wait from a run that had admission, though this one has none.
  bool restored_waiting = false;
  std::optional<std::uint64_t> not_finite;

  /// The group in hand.
  std::vector<location> present;
  std::vector<location> absent;
  std::vector<std::uint64_t> absent_keys;
  std::vector<float> gradients;
  std::vector<float> values;
  std::vector<float> next_values;
  std::vector<std::vector<float>> parts;
  std::vector<float*> part_starts;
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
  const bool first_if_absent = kind == pull_kind::training && !table.needs_admission();
  for (std::size_t begin = 0; begin < keys.size(); begin += table.group_keys)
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
  for (std::size_t begin = 0; begin < update.keys.size(); begin += table.group_keys)
    table.update_group(update, begin);
  table.held.evict(table.last_update);
  return table.not_finite;
}

row_values sparse_table::read_rows(std::span<const std::uint64_t> keys) const {
  state& table = *state_;
  row_values found{std::vector<float>(keys.size() * table.dim), std::vector<bool>(keys.size())};
  for (std::size_t begin = 0; begin < keys.size(); begin += table.group_keys) {
    table.read_group(keys, begin, true, found.values);
    for (const location& place : table.present)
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
    table.shard_for(keys[index])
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
  record_store& store = state_->shard_for(key).rows;
  float* const words = state_->restore(store, key, last_update);
  std::fill(std::copy(body.begin(), body.end(), words + table_words::head_words),
            words + store.words(), 0.0F);
}

void sparse_table::restore_waiting(std::uint64_t key, std::uint32_t last_update,
                                   std::uint32_t count) {
  table_words::set_count(state_->restore(state_->shard_for(key).waiting, key, last_update), count);
  state_->restored_waiting = true;
}

}  // namespace troupe::internal
