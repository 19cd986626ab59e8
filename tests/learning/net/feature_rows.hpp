#pragma once

// Sources and rows of features, as a table of data would give them.

#include <string>
#include <vector>

#include "tests/learning/net/sparse_rows.hpp"

namespace troupe::internal {

/// `price`, `age` and `title` are values, `history` is a sequence, `tags` has weighted keys, and
/// any other has one key.
inline source feature_source(source_part part) {
  const bool is_values =
      part.feature == "price" || part.feature == "age" || part.feature == "title";
  part.size = part.feature == "history" ? 3 : (part.feature == "title" ? 2 : 1);
  return {
      part.feature, {part.size}, is_values ? source_kind::values : source_kind::keys, {part}, true};
}

inline std::vector<source> sources_of_features(const std::vector<source_part>& features) {
  std::vector<source> all{{"numeric", {0}}, {"categorical", {0}, source_kind::keys}};
  for (const source_part& part : features) {
    const source own = feature_source(part);
    if (own.name != "history") {
      source& group = all[own.kind == source_kind::keys ? 1 : 0];
      group.parts.push_back(own.parts.front());
      group.row_shape.front() += own.row_shape.front();
    }
    all.push_back(own);
  }
  std::erase_if(all, [](const source& each) { return each.parts.empty(); });
  return all;
}

inline graph graph_of_features(const std::vector<source_part>& features,
                               const std::string& layers) {
  const std::string text = fmt::format(R"({{"loss": "mse", "layers": [{}]}})", layers);
  return build_graph(read_model(section::parse(text, "model")), sources_of_features(features));
}

/// Keys are below `key_count`. The third row has no tags and an empty history.
inline std::vector<key_entry> keys_of_feature(const std::string& feature, std::uint32_t row) {
  if (feature == "history") {
    const std::vector<std::vector<key_entry>> rows{
        {{0, 1, 0}, {4, 1, 1}, {0, 1, 2}}, {{5, 1, 2}}, {}, {{1, 1, 1}, {2, 1, 2}}};
    return rows[row];
  }
  if (feature == "tags") {
    const std::vector<std::vector<key_entry>> rows{
        {{1, 0.5}, {2, 2}, {1, -1}}, {{3, 1}}, {}, {{0, 0.25}, {4, 0.75}}};
    return rows[row];
  }
  return {{(row + feature.front()) % 4}};
}

/// Four rows. Each feature's keys are moved by `offset_of(its part)`.
template <class Offset>
batch rows_of_features(const std::vector<source>& sources, Offset offset_of) {
  batch made;
  made.clear(sources.size());
  made.rows = 4;
  made.labels = {1, 0, 1, 0};
  made.weights = {1, 2, 0.5, 1};
  for (std::uint32_t row = 0; row < made.rows; ++row) {
    for (std::size_t index = 0; index < sources.size(); ++index) {
      std::uint32_t field = 0;
      for (const source_part& part : sources[index].parts) {
        if (sources[index].kind == source_kind::values) {
          for (const float value : noise(part.size, fmt::format("{} {}", part.feature, row)))
            made.sources[index].push_back(value);
          continue;
        }
        for (const key_entry& entry : keys_of_feature(part.feature, row))
          made.keys[index].entries.push_back(
              {entry.key + offset_of(part), entry.value, entry.field + field});
        field += part.size;
      }
      made.keys[index].ends.push_back(made.keys[index].entries.size());
    }
  }
  return made;
}

}  // namespace troupe::internal
