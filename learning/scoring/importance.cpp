#include "learning/scoring/importance.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "learning/base/random.hpp"
#include "learning/base/ranges.hpp"
#include "learning/base/shuffle.hpp"
#include "learning/scoring/metric_meter.hpp"
#include "learning/scoring/row_sample.hpp"

namespace troupe::internal {
namespace {

/// The fields or values that a feature has in one of the data's sources.
struct feature_place {
  std::size_t source = 0;
  range places;
};

/// By the features' names. libffm's fields go by their numbers.
std::map<std::string, std::vector<feature_place>> find_features(const saved_model& saved) {
  std::map<std::string, std::vector<feature_place>> features;
  const std::vector<source>& sources = saved.preprocessing->sources();
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const source& offered = sources[index];
    if (offered.is_feature && std::ranges::count(saved.model->wanted_features, index) == 0)
      continue;
    std::size_t first = 0;
    for (const source_part& part : offered.parts) {
      features[part.feature].push_back({index, {first, part.size}});
      first += part.size;
    }
    if (offered.parts.empty() && offered.kind == source_kind::keys && !offered.row_shape.empty()) {
      for (std::size_t field = 0; field < element_count(offered.row_shape); ++field)
        features[std::to_string(field)].push_back({index, {field, 1}});
    }
  }
  return features;
}

/// For each row, the one whose feature it gets.
std::vector<std::size_t> draw_donors(std::size_t rows) {
  std::vector<std::size_t> donors(rows);
  std::iota(donors.begin(), donors.end(), 0);
  shuffle(donors, random_stream(0, "importance"));
  return donors;
}

/// Gives the last row of `out` the fields that another row has.
void replace_fields(range fields, std::span<const key_entry> donor, key_rows& out) {
  const auto is_replaced = [&](const key_entry& entry) {
    return entry.field >= fields.first && entry.field < fields.end();
  };
  std::vector<key_entry>& entries = out.entries;
  const auto first = static_cast<std::ptrdiff_t>(out.first_of(out.ends.size() - 1));
  // They go where the old ones were, so that sums keep their order.
  auto place = std::find_if(entries.begin() + first, entries.end(), is_replaced) - entries.begin();
  entries.erase(std::remove_if(entries.begin() + place, entries.end(), is_replaced), entries.end());
  for (const key_entry& entry : donor) {
    if (is_replaced(entry))
      entries.insert(entries.begin() + place++, entry);
  }
  out.ends.back() = entries.size();
}

/// Gives the last row of `out` the feature of the row `donor`.
void replace_feature(const feature_place& feature, const batch& rows, std::size_t donor,
                     batch& out) {
  if (const key_rows& keys = rows.keys[feature.source]; !keys.ends.empty()) {
    replace_fields(feature.places, keys.row(donor), out.keys[feature.source]);
    return;
  }
  const std::vector<float>& values = rows.sources[feature.source];
  const std::size_t width = values.size() / rows.rows;
  std::copy_n(&values[donor * width + feature.places.first], feature.places.count,
              &out.sources[feature.source][(out.rows - 1) * width + feature.places.first]);
}

named_metrics measure_shuffled(const saved_model& saved, const batch& rows,
                               std::span<const feature_place> shuffled,
                               std::span<const std::size_t> donors,
                               std::span<const std::uint32_t> cutoffs) {
  metric_meter meter(saved);
  batch part{.wanted_features = saved.model->wanted_features};
  for (std::size_t first = 0; first < rows.rows; first += part.rows) {
    part.clear(rows.sources.size());
    const std::size_t end = std::min(first + meter.runner().batch_rows(), rows.rows);
    for (std::size_t row = first; row < end; ++row) {
      append_row(rows, row, part);
      for (const feature_place& place : shuffled)
        replace_feature(place, rows, donors[row], part);
    }
    meter.add(part, first + 1);
  }
  return headline_metrics(meter.metrics(cutoffs));
}

named_metrics costs_between(const named_metrics& plain, const named_metrics& shuffled) {
  named_metrics costs;
  for (const auto& [name, before] : plain) {
    const better_when better = find_metric(name)->better;
    const double after = value_of(shuffled, name).value_or(before);
    if (better != better_when::neither)
      costs.emplace_back(name, better == better_when::higher ? before - after : after - before);
  }
  return costs;
}

}  // namespace

void require_named_features(const saved_model& saved) {
  if (find_features(saved).empty()) {
    throw bad_input(
        "importance is measured for the features of a table or the fields of libffm, but this "
        "model was trained on {} data, which has neither",
        saved.preprocessing->name());
  }
}

std::vector<feature_importance> measure_importance(const saved_model& saved, const batch& rows,
                                                   std::span<const std::uint32_t> cutoffs) {
  const std::vector<std::size_t> donors = draw_donors(rows.rows);
  const named_metrics plain = measure_shuffled(saved, rows, {}, donors, cutoffs);
  std::vector<feature_importance> found;
  for (const auto& [name, places] : find_features(saved)) {
    found.push_back(
        {name, costs_between(plain, measure_shuffled(saved, rows, places, donors, cutoffs))});
  }
  std::ranges::stable_sort(found, std::greater{}, [](const feature_importance& each) {
    return value_of(each.costs, "loss").value_or(0);
  });
  return found;
}

}  // namespace troupe::internal
