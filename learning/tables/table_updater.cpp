#include "learning/tables/table_updater.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "learning/base/prefetch.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {
namespace {

/// The next group is prefetched in one burst, of which a processor drops what it cannot take.
constexpr std::size_t most_group_keys = 64;
constexpr std::size_t most_group_values = 512;

bool is_finite(const float* values, std::size_t count) {
  return std::all_of(values, values + count, [](float value) { return std::isfinite(value); });
}

}  // namespace

table_updater::table_updater(held_shards& table)
    : table_(table),
      dim_(table.settings.dim),
      group_size_(std::clamp<std::size_t>(most_group_values / dim_, 1, most_group_keys)),
      first_(table.settings),
      admission_(table.settings.seed, table.settings.name + ".admit"),
      checks_admission_(table.settings.needs_admission()),
      new_keys_(group_size_),
      records_(group_size_),
      gradients_(group_size_ * dim_),
      values_(gradients_.size()),
      next_values_(gradients_.size()),
      state_(table.settings.rule->state_names().size(), gradients_) {
  for (std::vector<float>& part : state_)
    state_starts_.push_back(part.data());
}

std::optional<std::uint64_t> table_updater::apply(const table_update& update,
                                                  const found_rows& found) {
  present_.resize(update.keys.size());
  absent_.resize(update.keys.size());
  std::size_t with_row = 0;
  std::size_t without_row = 0;
  for (std::uint32_t place = 0; place < update.keys.size(); ++place) {
    const std::size_t occurred = update.occurrences[place] > 0 ? 1 : 0;
    const std::size_t has_row = found.has_row(place) ? 1 : 0;
    present_[with_row] = absent_[without_row] = place;
    with_row += occurred & has_row;
    without_row += occurred & ~has_row;
  }
  const key_places present{present_.data(), with_row};
  const key_places absent{absent_.data(), without_row};

  const std::size_t row_bytes = table_words::row_words(dim_, state_.size()) * sizeof(float);
  for (std::size_t first = 0; first < present.size(); first += group_size_) {
    for (const std::uint32_t place : group_at(present, first + group_size_))
      prefetch(found.record(place), row_bytes - 1);
    update_rows(update, found, group_at(present, first));
  }
  // These come last, since a new row may move those that were found.
  for (std::size_t first = 0; first < absent.size(); first += group_size_) {
    const key_places group = group_at(absent, first);
    add_rows(update, checks_admission_ ? admitted_of(update, group) : group);
  }
  return not_finite_;
}

table_updater::key_places table_updater::group_at(key_places all, std::size_t first) const {
  return first < all.size() ? all.subspan(first, std::min(group_size_, all.size() - first))
                            : key_places{};
}

void table_updater::update_rows(const table_update& update, const found_rows& found,
                                key_places group) {
  const std::span<float*> records{records_.data(), group.size()};
  // The rows that change for the first time since the latest snapshot.
  std::array<std::uint32_t, most_group_keys> first_changed;
  std::size_t count = 0;
  const std::uint32_t snapshot_update = table_.snapshot_update;
#pragma GCC unroll 4
  for (std::size_t index = 0; index < group.size(); ++index) {
    records[index] = found.record(group[index]);
    first_changed[count] = group[index];
    count += table_words::last_update(records[index]) <= snapshot_update ? 1 : 0;
  }
  for (const std::uint32_t place : std::span{first_changed}.first(count)) {
    table_shard& shard = table_.shard_for(update.keys[place]);
    shard.preserve(shard.rows, found.record(place));
    shard.rows.mark(found.number(place, shard.rows.size()));
  }
  std::size_t offset = table_words::head_words;
  read_records(records, offset, dim_, values_.data());
  for (float* part : state_starts_)
    read_records(records, offset += dim_, dim_, part);
  const bool finite = optimize(update, group);
  write_back(records, update.number);
  if (!finite)
    find_rows_not_finite(update, group);
}

void table_updater::add_rows(const table_update& update, key_places group) {
  if (group.empty())
    return;
  const std::span<std::uint64_t> keys{new_keys_.data(), group.size()};
  for (std::size_t index = 0; index < group.size(); ++index) {
    keys[index] = update.keys[group[index]];
    const record_store& rows = table_.shard_for(keys[index]).rows;
    rows.prefetch_slot(mix_key(keys[index]));
    rows.prefetch_end();
  }
  first_.write(keys, values_.data());
  for (float* part : state_starts_)
    std::fill_n(part, keys.size() * dim_, 0.0F);
  const bool finite = optimize(update, group);
  // A record's address holds only once the group's last is added.
  std::array<std::pair<record_store*, std::uint32_t>, most_group_keys> added;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    record_store& rows = table_.shard_for(keys[index]).rows;
    added[index] = {&rows, rows.add(keys[index], mix_key(keys[index]))};
  }
  for (std::size_t index = 0; index < keys.size(); ++index)
    records_[index] = added[index].first->at(added[index].second);
  write_back({records_.data(), keys.size()}, update.number);
  if (!finite)
    find_rows_not_finite(update, group);
}

table_updater::key_places table_updater::admitted_of(const table_update& update, key_places group) {
  for (const std::uint32_t place : group)
    table_.shard_for(update.keys[place]).waiting.prefetch_slot(mix_key(update.keys[place]));
  for (const std::uint32_t place : group)
    table_.shard_for(update.keys[place]).waiting.prefetch_record(mix_key(update.keys[place]));
  const random_stream draws = admission_.branch(update.number);
  admitted_.clear();
  for (const std::uint32_t place : group) {
    if (admit(update, place, draws))
      admitted_.push_back(place);
    else if (!is_finite(&update.gradient[place * dim_], dim_))
      note_not_finite(update.keys[place]);
  }
  return admitted_;
}

/// Counts a key that has no row, and tells whether it now gets one.
inline bool table_updater::admit(const table_update& update, std::uint32_t place,
                                 const random_stream& draws) {
  const table_settings& settings = table_.settings;
  const std::uint64_t key = update.keys[place];
  if (static_cast<double>(draws.bits(key) >> 11U) * 0x1p-53 >= settings.admit_probability)
    return false;
  table_shard& shard = table_.shard_for(key);
  record_store& waiting = shard.waiting;
  std::uint32_t number = waiting.find(key, mix_key(key));
  std::uint64_t count = update.occurrences[place];
  if (number != record_store::none) {
    shard.preserve(waiting, waiting.at(number));
    count += table_words::count(waiting.at(number));
  }
  if (count >= settings.admit_count) {
    if (number != record_store::none)
      waiting.remove(number);
    return true;
  }
  if (number == record_store::none)
    number = waiting.add(key, mix_key(key));
  waiting.mark(number);
  table_words::set_last_update(waiting.at(number), static_cast<std::uint32_t>(update.number));
  table_words::set_count(waiting.at(number), static_cast<std::uint32_t>(count));
  return false;
}

/// Runs the optimizer on the gathered values and state. Returns whether all is finite.
bool table_updater::optimize(const table_update& update, key_places group) {
  const std::span<float> gradient{gradients_.data(), group.size() * dim_};
  gather_rows(update.gradient, group, dim_, gradient);
  const bool finite =
      !update.factors.clips() || clip_gradient(update.factors, gradient, gradient.data());
  return table_.settings.rule->apply({update.number, gradient, values_.data(), next_values_.data(),
                                      state_starts_, update.factors.rate_scale}) &&
         finite;
}

void table_updater::write_back(std::span<float* const> records, std::uint64_t number) {
#pragma GCC unroll 4
  for (float* record : records)
    table_words::set_last_update(record, static_cast<std::uint32_t>(number));
  std::size_t offset = table_words::head_words;
  write_records(records, offset, dim_, next_values_.data());
  for (const float* part : state_starts_)
    write_records(records, offset += dim_, dim_, part);
}

void table_updater::find_rows_not_finite(const table_update& update, key_places group) {
  for (std::size_t index = 0; index < group.size(); ++index) {
    if (!is_finite(records_[index] + table_words::head_words, dim_ * (1 + state_.size())) ||
        !is_finite(&update.gradient[group[index] * dim_], dim_))
      note_not_finite(update.keys[group[index]]);
  }
}

void table_updater::note_not_finite(std::uint64_t key) {
  not_finite_ = std::min(not_finite_.value_or(key), key);
}

}  // namespace troupe::internal
