#include "learning/data/table/feature_survey.hpp"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Counts hashes exactly while they are few, and then those that end in ever more zero bits.
class distinct_counter {
 public:
  void add(std::uint64_t key) {
    if ((key & mask_) != 0 || !kept_.insert(key).second)
      return;
    while (kept_.size() > most_kept) {
      mask_ = 2 * mask_ + 1;
      absl::erase_if(kept_, [this](std::uint64_t each) { return (each & mask_) != 0; });
    }
  }

  std::string describe() const {
    return fmt::format("{}{}", mask_ == 0 ? "" : "about ", kept_.size() * (mask_ + 1));
  }

 private:
  static constexpr std::size_t most_kept = 100'000;

  absl::flat_hash_set<std::uint64_t> kept_;
  std::uint64_t mask_ = 0;
};

/// By the name of each feature with keys.
std::map<std::string, distinct_counter> count_keys(const dataset& training) {
  const std::vector<source>& sources = training.sources();
  batch rows;
  for (std::uint32_t index = 0; index < sources.size(); ++index) {
    if (sources[index].is_feature && sources[index].kind == source_kind::keys)
      rows.wanted_features.push_back(index);
  }
  std::map<std::string, distinct_counter> counters;
  std::vector<row_location> locations;
  for (std::uint32_t block = 0; block < training.block_rows().size(); ++block) {
    locations.clear();
    for (std::uint32_t row = 0; row < training.block_rows()[block]; ++row)
      locations.push_back({block, row});
    training.read(locations, rows);
    for (const std::uint32_t index : rows.wanted_features) {
      distinct_counter& counter = counters[sources[index].name];
      for (const key_entry& entry : rows.keys[index].entries)
        counter.add(entry.key);
    }
  }
  return counters;
}

std::string first_values(const feature& each, const extracted_rows& first) {
  constexpr std::size_t most_shown = 3;
  std::vector<std::string> shown;
  for (std::size_t row = 0; row < first.size() && shown.size() < most_shown; ++row) {
    if (!first.words_of(row).empty())
      shown.push_back(each.show(first.words_of(row), first.key_texts_of(row)));
  }
  return fmt::format("{}", fmt::join(shown, ", "));
}

}  // namespace

void feature_survey::observe(row_words words) {
  ++rows_;
  for (std::size_t number = 0; number < missing_.size(); ++number)
    missing_[number] += features_.all()[number]->is_missing(words) ? 1 : 0;
}

data_listing feature_survey::listing(const dataset& training, const extracted_rows& first) const {
  const std::map<std::string, distinct_counter> counters = count_keys(training);
  data_listing result{"Features, in the training rows",
                      {{"feature", "type", "missing", "distinct keys", "first values"}}};
  for (const auto& each : features_.all()) {
    const auto counter = each->has_keys() ? counters.find(each->name()) : counters.end();
    const double share = static_cast<double>(missing_[each->place().number]) /
                         static_cast<double>(std::max<std::uint64_t>(rows_, 1));
    result.rows.push_back(
        {excerpt(each->name()), std::string(each->type()),
         share > 0 && share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * share),
         counter == counters.end() ? "-" : counter->second.describe(), first_values(*each, first)});
  }
  return result;
}

}  // namespace troupe::internal
