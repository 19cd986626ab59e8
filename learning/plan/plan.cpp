#include "learning/plan/plan.hpp"

#include <algorithm>
#include <numeric>

namespace troupe::internal {
namespace {

/// Layers are fused until a bucket has this many elements, so that small ones share messages.
/// The ring's order of addition follows from the buckets: changing this changes models' last bits.
constexpr std::size_t bucket_target = std::size_t{64} * 1024;

/// A parameter of at most this many elements is not worth a message to each Server.
constexpr std::size_t small_parameter = 512;

/// Longer runs are cut again, so that a Server updates one part while the next is on its way.
constexpr std::size_t longest_slice = std::size_t{256} * 1024;

std::size_t size_of(const graph& model, std::size_t parameter) {
  return element_count(model.parameters[parameter].dimensions);
}

/// Fills buckets from the last layer down, which is the order in which gradients appear.
std::vector<bucket> fuse_layers(const graph& model) {
  std::vector<bucket> buckets;
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend(); ++layer) {
    if (layer->parameters.empty())
      continue;
    if (buckets.empty() || buckets.back().count >= bucket_target)
      buckets.emplace_back();
    bucket& open = buckets.back();
    open.parameters = {layer->parameters.front(), open.parameters.count + layer->parameters.size()};
    for (const std::size_t parameter : layer->parameters)
      open.count += size_of(model, parameter);
  }
  std::reverse(buckets.begin(), buckets.end());
  return buckets;
}

/// Cuts buckets into slices, and deals the slices to Servers.
class slicer {
 public:
  slicer(const graph& model, plan& result)
      : model_(model),
        plan_(result),
        loads_(std::lcm(result.settings.server_groups, result.settings.servers)) {}

  void cut(std::uint32_t index) {
    bucket& whole = plan_.buckets[index];
    index_ = index;
    places_.clear();
    for (std::size_t parameter = whole.parameters.first; parameter < whole.parameters.end();
         ++parameter) {
      places_.push_back({places_.empty() ? 0 : places_.back().end(), size_of(model_, parameter)});
      plan_.holdings[parameter] = {{index, {0, places_.back().count}, places_.back().first}};
      layer_place& layer = plan_.layers[model_.parameters[parameter].layer];
      if (layer.elements.count == 0)
        layer = {index, {places_.back().first, 0}};
      layer.elements.count += places_.back().count;
    }
    whole.slices.first = plan_.slices.size();
    if (plan_.settings.exchange == exchange_kind::allreduce)
      cut_for_ring(whole.count);
    else
      std::for_each(places_.begin(), places_.end(), [this](range place) { cut_parameter(place); });
    whole.slices.count = plan_.slices.size() - whole.slices.first;
  }

 private:
  void cut_for_ring(std::size_t count) {
    for (std::uint32_t rank = 0; rank < plan_.settings.workers; ++rank)
      add_slice(ring_segment(count, plan_.settings.workers, rank), rank % plan_.settings.servers,
                0);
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
    for (std::size_t local = 0; local < places_.size(); ++local) {
      const range common = overlap(places_[local], elements);
      if (common.count > 0)
        made.pieces.push_back({plan_.buckets[index_].parameters.first + local,
                               {common.first - places_[local].first, common.count},
                               common.first - elements.first});
    }
    plan_.slices.push_back(std::move(made));
  }

  const graph& model_;
  plan& plan_;
  /// The elements dealt so far to each of the lcm(server groups, servers) runs.
  std::vector<std::size_t> loads_;
  /// The bucket being cut, and where each of its parameters lies in it.
  std::uint32_t index_ = 0;
  std::vector<range> places_;
};

void group_tables(const graph& model, plan& result) {
  for (std::size_t index = 0; index < model.tables.size(); ++index) {
    const table_spec& table = model.tables[index];
    auto group = std::ranges::find(result.lookups, table.source, &lookup::source);
    if (group == result.lookups.end())
      group = result.lookups.insert(group, {table.source});
    result.tables.push_back(
        {static_cast<std::uint32_t>(group - result.lookups.begin()), group->tables.size()});
    group->tables.push_back(index);
    group->dims.push_back(table.dim);
  }
}

}  // namespace

plan make_plan(const graph& model, const plan_settings& settings) {
  plan result{settings, fuse_layers(model), {}, std::vector<layer_place>(model.layers.size())};
  result.holdings.resize(model.parameters.size());
  slicer knife(model, result);
  for (std::uint32_t index = 0; index < result.buckets.size(); ++index) {
    auto& ranks = result.buckets[index].contributors;
    ranks.resize(settings.workers);
    std::iota(ranks.begin(), ranks.end(), 0);
    knife.cut(index);
  }
  group_tables(model, result);
  return result;
}

}  // namespace troupe::internal
