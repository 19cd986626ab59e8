#include "learning/data/features/feature_sources.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace troupe::internal {

std::span<const double> leading_numbers(row_words words, std::size_t count) {
  thread_local std::vector<double> numbers;
  numbers.resize(count);
  std::ranges::transform(words.first(count), numbers.begin(),
                         [](std::uint64_t word) { return std::bit_cast<double>(word); });
  return numbers;
}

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
    const row_words words = rows[row].words;
    if (words.empty())
      continue;
    float* const values = &out[first + row * value_count_];
    transforms.apply(leading_numbers(words, number_count_),
                     has_vectors ? transformed.data() : values);
    for (const member& each : std::span{values_}.first(has_vectors ? values_.size() : 0)) {
      const std::size_t word = each.given->place().word;
      if (word < number_count_) {
        values[each.first] = transformed[word];
      } else {
        no_transform.apply(leading_numbers(words.subspan(word), each.given->size()), nullptr,
                           values + each.first);
      }
    }
  }
}

void feature_sources::fill_keys(std::span<const member> fields, std::span<const ready_row> rows,
                                key_rows& out) {
  for (const ready_row& row : rows) {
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

}  // namespace troupe::internal
