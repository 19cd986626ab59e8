#include "learning/data/features/feature_sources.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

/// Gives each key a field of its own. As pairs of words, entries are written several at a time.
TROUPE_VECTORISED void spread_keys(row_words keys, key_entry* out) {
  using entry_words = std::array<std::uint64_t, 2>;
  constexpr std::uint64_t in_first_field = std::bit_cast<entry_words>(key_entry{})[1];
  constexpr std::uint64_t step = std::bit_cast<entry_words>(key_entry{0, 0, 1})[1];
  auto* const bytes = reinterpret_cast<char*>(out);
  TROUPE_INDEPENDENT
  for (std::size_t field = 0; field < keys.size(); ++field) {
    const std::uint64_t key = keys[field];
    const std::uint64_t rest = in_first_field + field * step;
    std::memcpy(bytes + field * sizeof(key_entry), &key, sizeof key);
    std::memcpy(bytes + field * sizeof(key_entry) + sizeof key, &rest, sizeof rest);
  }
}

}  // namespace

feature_sources::feature_sources(const feature_set& features)
    : number_count_(features.numbers().size()) {
  source numeric{"numeric"};
  source categorical{"categorical", {}, source_kind::keys};
  std::vector<source> singles;
  for (const auto& each : features.all()) {
    const source_part part = features.part_of(*each);
    const member added{each.get(), each->has_keys() ? each->place().word : value_count_,
                       each->stores_key()};
    if (!each->has_keys()) {
      values_.push_back(added);
      numeric.parts.push_back(part);
      value_count_ += part.size;
    } else if (each->kind() == feature_kind::field) {
      fields_.push_back(added);
      categorical.parts.push_back(part);
    }
    // Of two features with one name, that with keys has it.
    const feature* const with_keys = features.find(each->name(), true);
    if ((with_keys != nullptr ? with_keys : features.find(each->name(), false)) != each.get() ||
        each->name() == numeric.name || each->name() == categorical.name)
      continue;
    own_.push_back(added);
    singles.push_back({each->name(),
                       {part.size},
                       each->has_keys() ? source_kind::keys : source_kind::values,
                       {part},
                       true});
  }
  numeric.row_shape = {static_cast<std::int64_t>(value_count_)};
  categorical.row_shape = {std::ssize(fields_)};
  for (source* const whole : {&numeric, &categorical}) {
    if (!whole->parts.empty())
      sources_.push_back(std::move(*whole));
  }
  sources_.insert(sources_.end(), singles.begin(), singles.end());
}

void feature_sources::fill(std::span<const ready_row> rows, const numeric_transforms& transforms,
                           batch& out) const {
  if (!values_.empty())
    fill_numeric(rows, transforms, out.sources.front());
  if (!fields_.empty())
    fill_keys(fields_, rows, out.keys[values_.empty() ? 0 : 1]);
  for (const std::uint32_t wanted : out.wanted_features) {
    const member& own = own_.at(wanted - (sources_.size() - own_.size()));
    if (own.given->has_keys()) {
      fill_keys({&own, 1}, rows, out.keys[wanted]);
      continue;
    }
    for (std::size_t row = out.rows; row < out.rows + rows.size(); ++row) {
      const auto values =
          std::span{out.sources.front()}.subspan(row * value_count_ + own.first, own.given->size());
      out.sources[wanted].insert(out.sources[wanted].end(), values.begin(), values.end());
    }
  }
}

void feature_sources::fill_numeric(std::span<const ready_row> rows,
                                   const numeric_transforms& transforms,
                                   std::vector<float>& out) const {
  const std::size_t first = out.size();
  out.resize(first + rows.size() * value_count_);
  const bool has_vectors = values_.size() != number_count_;
  std::vector<float> transformed(has_vectors ? number_count_ : 0);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    prefetch_after(rows, row, {0, value_count_});
    const row_words words = rows[row].words;
    if (words.empty())
      continue;
    float* const values = &out[first + row * value_count_];
    transforms.apply(words, has_vectors ? transformed.data() : values);
    for (const member& each : std::span{values_}.first(has_vectors ? values_.size() : 0)) {
      const std::size_t word = each.given->place().word;
      if (word < number_count_) {
        values[each.first] = transformed[word];
      } else {
        no_transform.apply(words.subspan(word, each.given->size()), nullptr, values + each.first);
      }
    }
  }
}

void feature_sources::fill_keys(std::span<const member> fields, std::span<const ready_row> rows,
                                key_rows& out) {
  if (std::ranges::all_of(fields, &member::is_stored_key) &&
      fields.back().first == fields.front().first + fields.size() - 1) {
    copy_keys(fields, rows, out);
    return;
  }
  for (std::size_t number = 0; number < rows.size(); ++number) {
    prefetch_after(rows, number);
    const ready_row& row = rows[number];
    for (std::uint32_t field = 0; row.weight != 0 && field < fields.size(); ++field) {
      const member& each = fields[field];
      if (each.is_stored_key)
        out.entries.push_back({row.words[each.first], 1, field});
      else
        each.given->add_keys(row.words, field, out.entries);
    }
    out.ends.push_back(out.entries.size());
  }
}

void feature_sources::copy_keys(std::span<const member> fields, std::span<const ready_row> rows,
                                key_rows& out) {
  // Growing `out` first would write each entry twice, and in three parts the first time.
  thread_local std::vector<key_entry> kept;
  kept.resize(fields.size());
  const std::span<key_entry> entries = kept;
  const range keys{fields.front().first, fields.size()};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    prefetch_after(rows, row, keys);
    if (rows[row].weight != 0) {
      spread_keys(rows[row].words.subspan(keys.first, keys.count), entries.data());
      out.entries.insert(out.entries.end(), entries.begin(), entries.end());
    }
    out.ends.push_back(out.entries.size());
  }
}

}  // namespace troupe::internal
