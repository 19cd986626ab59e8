#include "learning/plan/pass_operations.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "learning/plan/parameter_views.hpp"

namespace troupe::internal {
namespace {

/// Builds a list whose compute operations form one chain. All Workers go through the graph in one
/// order and none waits for a send, so they cannot wait for each other in a circle.
class pass_builder {
 public:
  pass_builder(const graph& model, const plan& layout, const worker_exchanges& exchanges)
      : model_(model),
        layout_(layout),
        exchanges_(exchanges),
        rank_(exchanges.rank()),
        parameters_(model, layout, rank_) {}

  void add_forward_pass(bool training) {
    for (std::uint32_t index = 0; index < layout_.buckets.size(); ++index) {
      if (std::ranges::binary_search(layout_.buckets[index].contributors, rank_)) {
        fetches_[index] = list_.size();
        list_.push_back({operation_kind::fetch, fmt::format("fetch bucket {}", index), index});
      }
    }
    compute(pass_action::take_batch, "take the batch");
    // Pulls then leave as a round begins, and reach every Server before it has applied the last
    // step. A later pull could queue behind a whole pass of the Worker with which the Server shares
    // its compute thread.
    list_.back().is_done_ahead = true;
    first_pull_ = list_.size();
    for (std::uint32_t index = 0; index < layout_.lookups.size(); ++index)
      exchange(operation_kind::pull, "pull rows for " + source_of(index), index);
    for (const std::size_t number : layout_.parts.order) {
      const activation& made = layout_.parts.activations[number];
      if (made.kind == activation_kind::connection)
        add_connection(number, direction::forward);
      else if (takes_part(made))
        add_forward(made.origin, training);
    }
    compute(pass_action::loss, "loss");
  }

  void add_backward_pass() {
    const std::vector<std::size_t>& order = layout_.parts.order;
    for (auto number = order.rbegin(); number != order.rend(); ++number) {
      const activation& made = layout_.parts.activations[*number];
      if (made.kind == activation_kind::layer && takes_part(made))
        add_backward(made.origin);
      else if (made.kind == activation_kind::connection && made.has_gradient)
        add_connection(*number, direction::backward);
    }
  }

  operation_list finish() {
    compute(pass_action::read_next_batch, "read the next batch");
    return std::move(list_);
  }

 private:
  /// Servers wait for every Worker's share of a lookup, if only an empty one.
  bool takes_part(const activation& output) const {
    return !output.blocks[rank_].empty() || model_.layers[output.origin].table;
  }

  void add_forward(std::size_t layer, bool training) {
    if (training)
      add_sums(layer, direction::forward);
    compute(pass_action::forward, "forward " + model_.layers[layer].name, layer);
    await_values(layer);
    if (const auto table = model_.layers[layer].table)
      list_.back().needs.push_back(first_pull_ + layout_.tables[*table].lookup);
  }

  void add_backward(std::size_t layer) {
    add_sums(layer, direction::backward);
    compute(pass_action::backward, "backward " + model_.layers[layer].name, layer);
    for (const std::uint32_t bucket : parameters_.buckets_of(layer)) {
      if (first_readers_.at(bucket) == layer)
        exchange(operation_kind::push, fmt::format("push bucket {}", bucket), bucket);
    }
    // Of all that read a lookup's tables, the first reader of the first is the last to run
    // backward.
    const auto table = model_.layers[layer].table;
    if (table && layout_.tables[*table].position == 0 &&
        readers_of(model_, *table).front() == layer) {
      const std::uint32_t index = layout_.tables[*table].lookup;
      exchange(operation_kind::push_rows, "push rows for " + source_of(index), index);
    }
  }

  void add_sums(std::size_t layer, direction way) {
    if (!shares_sums(model_, layout_, layer, way))
      return;
    const bool is_forward = way == direction::forward;
    const std::string what = (is_forward ? "forward " : "backward ") + model_.layers[layer].name;
    compute(is_forward ? pass_action::sum_forward : pass_action::sum_backward, "sum for " + what,
            layer);
    await_values(layer);
    exchange(operation_kind::collective, "add all sums for " + what,
             worker_exchanges::sums_subject(layer, way),
             holders_of(layout_.parts.of_layer(layer).blocks));
    awaited_.push_back(list_.size() - 1);
  }

  void add_connection(std::size_t number, direction way) {
    const activation& connection = layout_.parts.activations[number];
    const connection_traffic& traffic = exchanges_.traffic(number, way);
    if (traffic.outgoing.empty() && traffic.incoming.empty())
      return;
    const bool is_forward = way == direction::forward;
    const std::string what =
        (is_forward ? "" : "the gradient of ") + model_.layers[connection.origin].name;
    compute(is_forward ? pass_action::pack_values : pass_action::pack_gradients, "pack " + what,
            number);
    for (const transfer end : traffic.outgoing)
      exchange(operation_kind::send, fmt::format("send {} to worker {}", what, end.peer),
               end.subject, {end.peer});
    for (const transfer end : traffic.incoming) {
      if (end.peer == rank_)
        continue;
      exchange(operation_kind::receive, fmt::format("receive {} from worker {}", what, end.peer),
               end.subject, {end.peer});
      awaited_.push_back(list_.size() - 1);
    }
    if (!traffic.incoming.empty())
      compute(is_forward ? pass_action::unpack_values : pass_action::unpack_gradients,
              "unpack " + what, number);
  }

  const std::string& source_of(std::uint32_t index) const {
    return model_.sources[layout_.lookups[index].sources.front()].name;
  }

  void await_values(std::size_t layer) {
    for (const std::uint32_t bucket : parameters_.buckets_of(layer)) {
      list_.back().needs.push_back(fetches_.at(bucket));
      first_readers_.try_emplace(bucket, layer);
    }
  }

  /// It follows the last computation.
  void exchange(operation_kind kind, std::string name, std::uint32_t subject,
                std::vector<std::uint32_t> ranks = {}) {
    list_.push_back({kind, std::move(name), subject, 0, {awaited_.front()}, std::move(ranks)});
  }

  void compute(pass_action action, std::string name, std::size_t subject = 0) {
    list_.push_back({operation_kind::compute, std::move(name), static_cast<std::uint32_t>(subject),
                     static_cast<std::uint32_t>(action), awaited_});
    list_.back().reads_data =
        action == pass_action::take_batch || action == pass_action::read_next_batch;
    awaited_ = {list_.size() - 1};
  }

  const graph& model_;
  const plan& layout_;
  const worker_exchanges& exchanges_;
  std::uint32_t rank_;
  parameter_views parameters_;
  operation_list list_;
  /// What the next computation needs: the last one, and then any exchanges that bring its input.
  std::vector<std::size_t> awaited_;
  /// By bucket: the operation that fetches it, and the layer that is the last to run backward.
  std::map<std::uint32_t, std::size_t> fetches_;
  std::map<std::uint32_t, std::size_t> first_readers_;
  std::size_t first_pull_ = 0;
};

void add_route(route way, std::uint32_t subject, std::uint32_t rank, connection_traffic& traffic) {
  if (way.to == rank)
    traffic.incoming.push_back({way.from, subject});
  else if (way.from == rank)
    traffic.outgoing.push_back({way.to, subject});
}

}  // namespace

worker_exchanges::worker_exchanges(const plan& layout, std::uint32_t rank,
                                   const std::vector<std::size_t>& batch_sizes)
    : rank_(rank), traffic_(layout.parts.activations.size()) {
  std::uint32_t subject = sums_subject(layout.parts.layers.size(), direction::forward);
  for (const std::size_t number : layout.parts.order) {
    const activation& made = layout.parts.activations[number];
    if (made.kind != activation_kind::connection)
      continue;
    for (const route way : routes_of(layout.parts, made, batch_sizes)) {
      add_route(way, subject++, rank, traffic_[number].front());
      add_route({way.to, way.from}, subject++, rank, traffic_[number].back());
    }
  }
}

bool shares_sums(const graph& model, const plan& layout, std::size_t layer, direction way) {
  const graph_layer& node = model.layers[layer];
  const std::size_t sums =
      way == direction::forward ? node.traits.forward_sums : node.traits.backward_sums;
  const activation& output = layout.parts.of_layer(layer);
  return sums > 0 && node.runs_in(phase::train) && holders_of(output.blocks).size() > 1 &&
         (way == direction::forward || output.has_gradient);
}

operation_list training_operations(const graph& model, const plan& layout,
                                   const worker_exchanges& exchanges) {
  pass_builder builder(model, layout, exchanges);
  builder.add_forward_pass(true);
  builder.add_backward_pass();
  return builder.finish();
}

operation_list evaluation_operations(const graph& model, const plan& layout,
                                     const worker_exchanges& exchanges) {
  pass_builder builder(model, layout, exchanges);
  builder.add_forward_pass(false);
  return builder.finish();
}

}  // namespace troupe::internal
