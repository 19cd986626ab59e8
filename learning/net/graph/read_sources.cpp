#include "learning/net/graph/read_sources.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {

void take_read_sources(std::span<const source> offered, std::span<wired_layer> layers,
                       graph& model) {
  const std::size_t plain = without_features(offered).size();
  std::set<std::size_t> taken;
  for (std::size_t index = 0; index < plain; ++index)
    taken.insert(index);
  for (const wired_layer& wired : layers) {
    for (const std::optional<std::size_t> index : wired.sources) {
      if (index)
        taken.insert(*index);
    }
  }
  for (const std::size_t index : taken) {
    model.sources.push_back(offered[index]);
    model.places.push_back({static_cast<std::uint32_t>(index)});
    if (index >= plain)
      model.wanted_features.push_back(model.places.back().index);
  }
  for (wired_layer& wired : layers) {
    for (std::optional<std::size_t>& index : wired.sources) {
      if (index)
        index = std::ranges::lower_bound(model.places, *index, {}, &source_place::index) -
                model.places.begin();
    }
  }
}

std::size_t add_field_source(std::size_t whole, range parts, graph& model) {
  const source& all = model.sources[whole];
  source made{.kind = all.kind};
  range fields;
  for (std::size_t index = 0; index < parts.end(); ++index) {
    (index < parts.first ? fields.first : fields.count) += all.parts[index].size;
    if (index >= parts.first)
      made.parts.push_back(all.parts[index]);
  }
  made.name = all.name + format_fields(fields);
  made.row_shape = {static_cast<std::int64_t>(fields.count)};
  model.places.push_back({model.places[whole].index, fields});
  model.sources.push_back(std::move(made));
  return model.sources.size() - 1;
}

std::string format_fields(range fields) {
  return fmt::format("[{}:{}]", fields.first, fields.end());
}

}  // namespace troupe::internal
