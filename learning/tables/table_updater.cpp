#include "learning/tables/table_updater.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::internal {
namespace {

bool is_finite(const float* values, std::size_t count) {
  return std::all_of(values, values + count, [](float value) { return std::isfinite(value); });
}

}  // namespace

table_updater::table_updater(held_shards& table)
    : table_(table),
      dim_(table.settings.dim),
      admission_(table.settings.seed, table.settings.name + ".admit"),
      checks_admission_(table.settings.needs_admission()),
      group_(table.settings),
      gradients_(group_.capacity() * dim_),
      values_(gradients_.size()),
      next_values_(gradients_.size()),
      state_(table.settings.rule->state_names().size(), gradients_) {
  for (std::vector<float>& part : state_)
    state_starts_.push_back(part.data());
}

std::optional<std::uint64_t> table_updater::apply(const table_update& update) {
  for (std::size_t begin = 0; begin < update.keys.size(); begin += group_.capacity())
    update_group(update, begin);
  return not_finite_;
}

void table_updater::update_group(const table_update& update, std::size_t begin) {
  group_.locate(table_, update.keys, begin, table_words::row_words(dim_, state_.size()));
  if (checks_admission_)
    admit_absent(update);
  gather(update);
  const std::span<const float> gradient{gradients_.data(), group_.present.size() * dim_};
  bool finite =
      !update.factors.clips() || clip_gradient(update.factors, gradient, gradients_.data());
  finite &=
      table_.settings.rule->apply({update.number, gradient, values_.data(), next_values_.data(),
                                   state_starts_, update.factors.rate_scale});
  scatter(update);
  if (!finite)
    find_rows_not_finite(update);
}

/// Leaves in `absent` the keys that get a row.
void table_updater::admit_absent(const table_update& update) {
  std::vector<key_location>& absent = group_.absent;
  for (const key_location& place : absent)
    place.shard->waiting.prefetch_slot(place.hash);
  for (const key_location& place : absent) {
    if (place.shard->waiting.prefetch_record(place.hash, table_words::waiting_words) ==
        record_store::none)
      place.shard->waiting.prefetch_end();
  }
  const random_stream draws = admission_.branch(update.number);
  std::size_t admitted = 0;
  for (const key_location place : absent) {
    if (admit(place, update, draws))
      absent[admitted++] = place;
    else if (!is_finite(&update.gradient[place.position * dim_], dim_))
      note_not_finite(update.keys[place.position]);
  }
  absent.resize(admitted);
}

/// Counts a key that has no row, and tells whether it now gets one.
inline bool table_updater::admit(const key_location& place, const table_update& update,
                                 const random_stream& draws) {
  const table_settings& settings = table_.settings;
  const std::uint64_t key = update.keys[place.position];
  if (static_cast<double>(draws.bits(key) >> 11U) * 0x1p-53 >= settings.admit_probability)
    return false;
  record_store& waiting = place.shard->waiting;
  std::uint32_t number = waiting.find(key, place.hash);
  std::uint64_t count = update.occurrences[place.position];
  if (number != record_store::none) {
    place.shard->preserve(waiting, waiting.at(number));
    count += table_words::count(waiting.at(number));
  }
  if (count >= settings.admit_count || settings.admit_count == 1) {
    if (number != record_store::none)
      waiting.remove(number);
    return true;
  }
  if (number == record_store::none)
    number = waiting.add(key, place.hash);
  table_words::set_last_update(waiting.at(number), static_cast<std::uint32_t>(update.number));
  table_words::set_count(waiting.at(number), static_cast<std::uint32_t>(count));
  return false;
}

/// Fills the optimizer's arrays. The keys in `absent` get their rows, and join `present`.
void table_updater::gather(const table_update& update) {
  const std::size_t dim = dim_;
  std::vector<key_location>& present = group_.present;
  for (const key_location& place : group_.absent)
    place.shard->rows.prefetch_end();
  std::size_t offset = 0;
  for (const key_location& place : present) {
    const float* const row = place.shard->rows.at(place.row);
    place.shard->preserve(place.shard->rows, row);
    const float* from = row + table_words::head_words;
    copy_row(from, dim, &values_[offset]);
    for (float* part : state_starts_)
      copy_row(from += dim, dim, part + offset);
    offset += dim;
  }
  group_.write_first_values_of_absent(update.keys, values_.data() + offset);
  for (float* part : state_starts_)
    std::fill_n(part + offset, group_.absent.size() * dim, 0.0F);
  for (key_location place : group_.absent) {
    place.row = place.shard->rows.add(update.keys[place.position], place.hash);
    present.push_back(place);
  }
  for (std::size_t index = 0; index < present.size(); ++index)
    copy_row(&update.gradient[present[index].position * dim], dim, &gradients_[index * dim]);
}

void table_updater::scatter(const table_update& update) {
  const std::size_t dim = dim_;
  const auto number = static_cast<std::uint32_t>(update.number);
  std::size_t offset = 0;
  for (const key_location& place : group_.present) {
    float* const row = place.shard->rows.at(place.row);
    table_words::set_last_update(row, number);
    float* to = row + table_words::head_words;
    copy_row(&next_values_[offset], dim, to);
    for (const float* part : state_starts_)
      copy_row(part + offset, dim, to += dim);
    offset += dim;
  }
}

void table_updater::find_rows_not_finite(const table_update& update) {
  for (const key_location& place : group_.present) {
    const record_store& rows = place.shard->rows;
    if (!is_finite(rows.at(place.row) + table_words::head_words,
                   rows.words() - table_words::head_words) ||
        !is_finite(&update.gradient[place.position * dim_], dim_))
      note_not_finite(update.keys[place.position]);
  }
}

void table_updater::note_not_finite(std::uint64_t key) {
  not_finite_ = std::min(not_finite_.value_or(key), key);
}

}  // namespace troupe::internal
