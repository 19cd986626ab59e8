#include "learning/scoring/unknown_keys.hpp"

#include "learning/tables/stored_keys.hpp"

namespace troupe::internal {
namespace {

std::string name_of_field(const source& keys, std::size_t field) {
  if (const source_part* const part = keys.part_at(field))
    return part->feature;
  return keys.row_shape.empty() ? keys.name : std::to_string(field);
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

void unknown_key_counter::add(const batch& rows, const scorer& runner) {
  for (auto& [source, fields] : counts_) {
    const std::vector<key_entry>& entries = rows.keys[source].entries;
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
      const std::size_t field = entries[entry].field;
      if (field >= fields.size())
        fields.resize(field + 1);
      ++fields[field].all;
      fields[field].unknown += runner.knows(source, entry) ? 0 : 1;
    }
  }
}

named_metrics unknown_key_counter::shares() const {
  named_metrics named;
  for (const auto& [source, fields] : counts_) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      if (const auto [all, unknown] = fields[field]; all > 0) {
        named.emplace_back(name_of_field(sources_[source], field),
                           static_cast<double>(unknown) / static_cast<double>(all));
      }
    }
  }
  return named;
}

}  // namespace troupe::internal
