#include "learning/plan/buckets.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace troupe::internal {
namespace {

/// Layers are fused until a bucket has this many elements, so that small ones share messages.
/// The ring's order of addition follows from the buckets: changing this changes models' last bits.
constexpr std::size_t bucket_target = std::size_t{64} * 1024;

/// What runs must have in common to share a bucket: their Workers, and their gradients' format.
using bucket_kind = std::pair<std::vector<std::uint32_t>, precision>;

/// Some elements of a parameter, and a Worker that needs them.
struct demand {
  range elements;
  std::uint32_t rank = 0;
};

/// By parameter.
std::vector<std::vector<demand>> list_demands(const graph& model, const partitioned_graph& parts,
                                              std::uint32_t workers) {
  std::vector<std::vector<demand>> demands(model.parameters.size());
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    for (const parameter_use& use : model.layers[layer].uses) {
      for (std::uint32_t rank = 0; rank < workers; ++rank) {
        if (const range held = elements_held(model, parts, layer, use, rank); held.count > 0)
          demands[use.parameter].push_back({held, rank});
      }
    }
  }
  return demands;
}

/// Adds the parameter's runs to those of the Workers that need them.
void sort_runs(std::size_t parameter, std::span<const demand> demands, precision format,
               std::map<bucket_kind, std::vector<piece>>& runs) {
  std::set<std::size_t> ends;
  for (const demand& wanted : demands)
    ends.insert({wanted.elements.first, wanted.elements.end()});
  ends.erase(0);
  range run;
  for (const std::size_t end : ends) {
    run = {run.end(), end - run.end()};
    std::set<std::uint32_t> ranks;
    for (const demand& wanted : demands) {
      if (overlap(wanted.elements, run).count > 0)
        ranks.insert(wanted.rank);
    }
    std::vector<piece>& theirs = runs[{{ranks.begin(), ranks.end()}, format}];
    if (!theirs.empty() && theirs.back().parameter == parameter &&
        theirs.back().elements.end() == run.first)
      theirs.back().elements.count += run.count;
    else
      theirs.push_back({parameter, run});
  }
}

/// The shape of the layer's weight, if Workers are to push its factors. That needs a Server beside
/// each Worker to compute the gradient, which only `allreduce` lets the job alone promise.
std::optional<weight_shape> choose_factors(const graph& model, const graph_layer& layer,
                                           const partitioned_graph& parts,
                                           const plan_settings& settings) {
  if (!layer.traits.has_factors || !layer.runs_in(phase::train) || !settings.factor_rows ||
      parts.is_partitioned || settings.exchange != exchange_kind::allreduce ||
      settings.wire_precision != precision::float32 || layer.parameters.size() < layer.uses.size())
    return std::nullopt;
  const auto is_borrowed = [&](const parameter_use& use) {
    return &model.layers[model.parameters[use.parameter].layer] == &layer;
  };
  for (const graph_layer& other : model.layers) {
    if (&other != &layer && std::ranges::any_of(other.uses, is_borrowed))
      return std::nullopt;
  }
  const shape& weight = model.parameters[layer.parameters.front()].dimensions;
  const weight_shape size{static_cast<std::size_t>(weight[0]), static_cast<std::size_t>(weight[1])};
  const std::size_t elements = size.units * size.features;
  if (elements < bucket_target || *settings.factor_rows * (size.units + size.features) > elements)
    return std::nullopt;
  return size;
}

void prepend_runs(std::span<const piece> runs, bucket& open) {
  open.pieces.insert(open.pieces.begin(), runs.begin(), runs.end());
  open.count = 0;
  for (piece& run : open.pieces) {
    run.offset = open.count;
    open.count += run.elements.count;
  }
}

}  // namespace

// Buckets fill from the last layer down, which is the order in which gradients appear.
std::vector<bucket> fill_buckets(const graph& model, const partitioned_graph& parts,
                                 const plan_settings& settings) {
  const std::vector<std::vector<demand>> demands = list_demands(model, parts, settings.workers);
  std::vector<bucket> buckets;
  std::map<bucket_kind, std::size_t> newest;
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend(); ++layer) {
    std::map<bucket_kind, std::vector<piece>> runs;
    for (const std::size_t parameter : layer->parameters) {
      // Statistics travel as gradients do, but rounding them is a bias that no step corrects.
      const bool is_statistic = model.parameters[parameter].averaging.has_value();
      sort_runs(parameter, demands[parameter],
                is_statistic ? precision::float32 : settings.wire_precision, runs);
    }
    const std::optional<weight_shape> factored = choose_factors(model, *layer, parts, settings);
    // Its bucket is then a new one, and so large that no other layer joins it.
    if (factored)
      newest.clear();
    for (auto theirs = runs.rbegin(); theirs != runs.rend(); ++theirs) {
      const bucket_kind& kind = theirs->first;
      if (!newest.contains(kind) || buckets[newest[kind]].count >= bucket_target) {
        newest[kind] = buckets.size();
        buckets.push_back(
            {.contributors = kind.first, .gradient_format = kind.second, .factored = factored});
      }
      prepend_runs(theirs->second, buckets[newest[kind]]);
    }
  }
  std::reverse(buckets.begin(), buckets.end());
  return buckets;
}

std::vector<std::uint32_t> servers_of(const plan& layout, std::uint32_t bucket) {
  const range slices = layout.buckets.at(bucket).slices;
  std::vector<std::uint32_t> servers;
  servers.reserve(slices.count);
  for (std::size_t index = slices.first; index < slices.end(); ++index)
    servers.push_back(layout.slices[index].server);
  std::ranges::sort(servers);
  servers.erase(std::unique(servers.begin(), servers.end()), servers.end());
  return servers;
}

}  // namespace troupe::internal
