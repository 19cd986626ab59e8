#include "learning/scoring/unknown_keys.hpp"

#include <string>
#include <unordered_map>

#include "learning/tables/stored_keys.hpp"

namespace troupe::internal {
namespace {

std::vector<std::string> names_of_fields(const source& keys, std::size_t count) {
  std::vector<std::string> names;
  for (const source_part& part : keys.parts)
    names.insert(names.end(), part.size, part.feature);
  while (names.size() < count)
    names.push_back(keys.row_shape.empty() ? keys.name : std::to_string(names.size()));
  return names;
}

}  // namespace

key_lookup known_keys(const saved_model& saved) {
  stored_keys keys;
  for (const table_spec& table : saved.model->tables)
    keys.add(saved.file, table.name + ".keys");
  return keys;
}

unknown_key_counter::unknown_key_counter(const graph& model) : sources_(model.sources) {
  for (const graph_layer& node : model.layers) {
    if (node.table)
      counts_.try_emplace(node.input_numbers.front());
  }
}

void unknown_key_counter::add(const scorer& runner) {
  for (auto& [source, fields] : counts_) {
    const std::vector<key_entry>& entries = runner.pass().keys_of_source(source).entries;
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
      const std::size_t field = entries[entry].field;
      if (field >= fields.size())
        fields.resize(field + 1);
      ++fields[field].all;
      fields[field].unknown += runner.knows(source, entry) ? 0 : 1;
    }
  }
}

std::vector<key_counts> unknown_key_counter::counts() const {
  // A sequence has many fields, and a feature may be read through several sources.
  std::vector<key_counts> features;
  std::unordered_map<std::string, std::size_t> places;
  for (const auto& [source, fields] : counts_) {
    const std::vector<std::string> names = names_of_fields(sources_[source], fields.size());
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const auto [place, is_new] = places.try_emplace(names[field], features.size());
      if (is_new)
        features.push_back({names[field]});
      features[place->second].all += fields[field].all;
      features[place->second].unknown += fields[field].unknown;
    }
  }
  std::erase_if(features, [](const key_counts& each) { return each.all == 0; });
  return features;
}

void unknown_key_counter::clear() {
  for (auto& entry : counts_)
    entry.second.clear();
}

named_metrics unknown_key_counter::shares() const {
  named_metrics named;
  for (const auto& [name, all, unknown] : counts())
    named.emplace_back(name, static_cast<double>(unknown) / static_cast<double>(all));
  return named;
}

}  // namespace troupe::internal
