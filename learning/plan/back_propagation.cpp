#include "learning/plan/back_propagation.hpp"

#include <numeric>
#include <optional>

#include "learning/plan/parameter_lender.hpp"

namespace troupe::internal {
namespace {

/// Builds a list whose compute operations form one chain.
class pass_builder {
 public:
  pass_builder(const graph& model, const plan& layout)
      : model_(model), layout_(layout), lender_(model, layout, 0) {}

  void add_forward_pass(bool training) {
    // The fetch of bucket b is operation b.
    for (std::uint32_t index = 0; index < layout_.buckets.size(); ++index)
      list_.push_back({operation_kind::fetch, fmt::format("fetch bucket {}", index), index});
    compute(pass_action::take_batch, "take the batch");
    const std::size_t first_pull = list_.size();
    for (std::uint32_t index = 0; index < layout_.lookups.size(); ++index)
      exchange(operation_kind::pull, "pull rows for " + source_of(index), index);
    for (std::uint32_t layer = 0; layer < model_.layers.size(); ++layer) {
      if (training && model_.layers[layer].traits.forward_sums > 0)
        add_sums(pass_action::sum_forward, layer);
      compute(pass_action::forward, "forward " + model_.layers[layer].name, layer);
      await_values(layer);
      if (const auto table = model_.layers[layer].table)
        list_.back().needs.push_back(first_pull + layout_.tables[*table].lookup);
    }
    compute(pass_action::loss, "loss");
  }

  void add_backward_pass() {
    for (auto layer = static_cast<std::uint32_t>(model_.layers.size()); layer-- > 0;) {
      if (model_.layers[layer].traits.backward_sums > 0)
        add_sums(pass_action::sum_backward, layer);
      compute(pass_action::backward, "backward " + model_.layers[layer].name, layer);
      for (const std::uint32_t bucket : lender_.buckets_of(layer)) {
        if (first_reader(bucket) == layer)
          exchange(operation_kind::push, fmt::format("push bucket {}", bucket), bucket);
      }
      const auto table = model_.layers[layer].table;
      if (table && layout_.tables[*table].position == 0) {
        const std::uint32_t index = layout_.tables[*table].lookup;
        exchange(operation_kind::push_rows, "push rows for " + source_of(index), index);
      }
    }
  }

  operation_list finish() {
    compute(pass_action::read_next_batch, "read the next batch");
    return std::move(list_);
  }

 private:
  const std::string& source_of(std::uint32_t index) const {
    return model_.sources[layout_.lookups[index].source].name;
  }

  std::size_t first_reader(std::uint32_t bucket) const {
    std::size_t layer = 0;
    while (std::ranges::count(lender_.buckets_of(layer), bucket) == 0)
      ++layer;
    return layer;
  }

  void await_values(std::uint32_t layer) {
    for (const std::uint32_t bucket : lender_.buckets_of(layer))
      list_.back().needs.push_back(bucket);
  }

  void add_sums(pass_action action, std::uint32_t layer) {
    const graph_layer& node = model_.layers[layer];
    if (!shares_sums(node, layout_))
      return;
    const std::string what = fmt::format(
        "{} {}", action == pass_action::sum_forward ? "forward" : "backward", node.name);
    compute(action, "sum for " + what, layer);
    await_values(layer);
    exchange(operation_kind::collective, "add all sums for " + what, sums_subject(layer, action));
    list_.back().ranks.resize(layout_.settings.workers);
    std::iota(list_.back().ranks.begin(), list_.back().ranks.end(), 0);
    last_compute_ = list_.size() - 1;
  }

  /// It follows the last computation.
  void exchange(operation_kind kind, std::string name, std::uint32_t subject) {
    list_.push_back(
        {.kind = kind, .name = std::move(name), .subject = subject, .needs = {*last_compute_}});
  }

  void compute(pass_action action, std::string name, std::uint32_t layer = 0) {
    list_.push_back(
        {operation_kind::compute, std::move(name), layer, static_cast<std::uint32_t>(action)});
    if (last_compute_)
      list_.back().needs.push_back(*last_compute_);
    last_compute_ = list_.size() - 1;
  }

  const graph& model_;
  const plan& layout_;
  parameter_lender lender_;
  operation_list list_;
  std::optional<std::size_t> last_compute_;
};

}  // namespace

operation_list training_operations(const graph& model, const plan& layout) {
  pass_builder builder(model, layout);
  builder.add_forward_pass(true);
  builder.add_backward_pass();
  return builder.finish();
}

operation_list evaluation_operations(const graph& model, const plan& layout) {
  pass_builder builder(model, layout);
  builder.add_forward_pass(false);
  return builder.finish();
}

}  // namespace troupe::internal
