#include "learning/plan/plan.hpp"

#include <algorithm>
#include <numeric>

#include "config/names.hpp"
#include "learning/net/partition/description.hpp"
#include "learning/plan/buckets.hpp"

namespace troupe::internal {
namespace {

/// A parameter of at most this many elements is not worth a message to each Server.
constexpr std::size_t small_parameter = 512;

/// Where no ring needs a segment for each Worker, a bucket is not cut much finer than this.
constexpr std::size_t short_segment = 4096;

/// Longer runs are cut again, so that a Server updates one part while the next is on its way.
constexpr std::size_t longest_slice = std::size_t{256} * 1024;

/// Cuts buckets into slices, and assigns the slices to Servers.
class slicer {
 public:
  explicit slicer(plan& result)
      : plan_(result), loads_(std::lcm(result.settings.server_groups, result.settings.servers)) {}

  void cut(std::uint32_t index) {
    bucket& whole = plan_.buckets[index];
    index_ = index;
    whole.slices.first = plan_.slices.size();
    if (whole.factored) {
      cut_rows(whole);
    } else if (plan_.settings.exchange == exchange_kind::allreduce) {
      cut_segments(whole);
    } else {
      for (const piece& run : whole.pieces)
        cut_parameter({run.offset, run.elements.count});
    }
    whole.slices.count = plan_.slices.size() - whole.slices.first;
  }

 private:
  void cut_rows(const bucket& whole) {
    const auto [units, features] = *whole.factored;
    const std::size_t parts = std::min(whole.contributors.size(), units);
    for (std::size_t place = 0; place < parts; ++place) {
      const range rows = even_part(units, parts, place);
      const std::size_t end = place + 1 == parts ? whole.count : rows.end() * features;
      add_slice({rows.first * features, end - rows.first * features},
                whole.contributors[place] % plan_.settings.servers, 0);
    }
  }

  void cut_segments(const bucket& whole) {
    const std::vector<std::uint32_t>& ranks = whole.contributors;
    const std::size_t parts =
        plan_.uses_ring ? ranks.size()
                        : std::min(ranks.size(), (whole.count + short_segment - 1) / short_segment);
    for (std::size_t place = 0; place < parts; ++place)
      add_slice(ring_segment(whole.count, parts, place),
                ranks[place * ranks.size() / parts] % plan_.settings.servers, 0);
  }

  void cut_parameter(range place) {
    if (place.count <= small_parameter) {
      const auto lightest = std::min_element(loads_.begin(), loads_.end()) - loads_.begin();
      add_run(place, static_cast<std::size_t>(lightest));
      return;
    }
    for (std::size_t run = 0; run < loads_.size(); ++run) {
      const range part = even_part(place.count, loads_.size(), run);
      add_run({place.first + part.first, part.count}, run);
    }
  }

  void add_run(range elements, std::size_t run) {
    loads_[run] += elements.count;
    const auto server = static_cast<std::uint32_t>(run * plan_.settings.servers / loads_.size());
    const auto master =
        static_cast<std::uint32_t>(run * plan_.settings.server_groups / loads_.size());
    const std::size_t parts = (elements.count + longest_slice - 1) / longest_slice;
    for (std::size_t index = 0; index < parts; ++index) {
      const range part = even_part(elements.count, parts, index);
      add_slice({elements.first + part.first, part.count}, server, master);
    }
  }

  void add_slice(range elements, std::uint32_t server, std::uint32_t master_group) {
    if (elements.count == 0)
      return;
    slice made{index_, elements, server, master_group};
    for (const piece& run : plan_.buckets[index_].pieces) {
      const range common = overlap({run.offset, run.elements.count}, elements);
      if (common.count > 0)
        made.pieces.push_back({run.parameter,
                               {run.elements.first + common.first - run.offset, common.count},
                               common.first - elements.first});
    }
    plan_.slices.push_back(std::move(made));
  }

  plan& plan_;
  /// The elements assigned so far to each of the lcm(server groups, servers) runs.
  std::vector<std::size_t> loads_;
  /// The bucket being cut.
  std::uint32_t index_ = 0;
};

/// One that would suit this table, and has none yet.
lookup lookup_for(const graph& model, const partitioned_graph& parts, std::size_t table) {
  const table_spec& spec = model.tables[table];
  lookup made{.is_frozen = spec.is_frozen};
  for (const std::size_t input : key_inputs(model, parts, table)) {
    made.sources.push_back(parts.activations[input].origin);
    if (spec.frozen_features.empty())
      continue;
    for (const source_part& part : model.sources[made.sources.back()].parts)
      made.frozen_fields.insert(made.frozen_fields.end(), part.size, part.is_frozen);
  }
  return made;
}

void group_tables(const graph& model, plan& result) {
  for (std::size_t index = 0; index < model.tables.size(); ++index) {
    const auto inputs = key_inputs(model, result.parts, index);
    lookup own = lookup_for(model, result.parts, index);
    auto group = std::ranges::find_if(result.lookups, [&](const lookup& other) {
      return other.sources == own.sources && other.is_frozen == own.is_frozen &&
             other.frozen_fields == own.frozen_fields &&
             key_inputs(model, result.parts, other.tables.front()) == inputs;
    });
    if (group == result.lookups.end())
      group = result.lookups.insert(group, std::move(own));
    result.tables.push_back(
        {static_cast<std::uint32_t>(group - result.lookups.begin()), group->tables.size()});
    group->tables.push_back(index);
    group->dims.push_back(model.tables[index].dim);
  }
}

/// The ring takes many hops, and spares a node its links to all Servers. That gains nothing with
/// two Workers, or where rows or factors need those links anyway.
bool suits_ring(const graph& model, const plan& layout) {
  return layout.settings.exchange == exchange_kind::allreduce && layout.settings.workers > 2 &&
         model.tables.empty() && std::ranges::none_of(layout.buckets, [](const bucket& whole) {
           return whole.factored.has_value();
         });
}

}  // namespace

std::string describe_field(const graph& model, const lookup& tables, std::size_t field) {
  for (const std::size_t number : tables.sources) {
    const source& keys = model.sources[number];
    if (const source_part* const part = keys.part_at(field))
      return fmt::format("column \"{}\"", excerpt(part->feature));
    if (field < element_count(keys.row_shape))
      return keys.name;
    field -= element_count(keys.row_shape);
  }
  return "no source";
}

plan make_plan(const graph& model, const plan_settings& settings) {
  plan result{.settings = settings,
              .parts = partition_graph(model, settings.mesh, settings.workers)};
  result.partitioning = describe_partitioning(model, result.parts);
  result.buckets = fill_buckets(model, result.parts, settings);
  result.uses_ring = suits_ring(model, result);
  result.holdings.resize(model.parameters.size());
  slicer slices(result);
  for (std::uint32_t index = 0; index < result.buckets.size(); ++index) {
    slices.cut(index);
    for (const piece& run : result.buckets[index].pieces)
      result.holdings[run.parameter].push_back({index, run.elements, run.offset});
  }
  for (std::vector<holding>& runs : result.holdings)
    std::ranges::sort(runs, {}, [](const holding& run) { return run.elements.first; });
  group_tables(model, result);
  return result;
}

}  // namespace troupe::internal
