#include "learning/plan/back_propagation.hpp"

#include <optional>

namespace troupe::internal {
namespace {

/// Builds a list whose compute operations form one chain.
class pass_builder {
 public:
  pass_builder(const graph& model, const plan& layout) : model_(model), layout_(layout) {}

  void add_forward_pass() {
    // The fetch of bucket b is operation b.
    for (std::uint32_t index = 0; index < layout_.buckets.size(); ++index)
      list_.push_back({operation_kind::fetch, fmt::format("fetch bucket {}", index), index});
    compute(pass_action::take_batch, "take the batch");
    const std::size_t first_pull = list_.size();
    for (std::uint32_t index = 0; index < layout_.lookups.size(); ++index)
      exchange(operation_kind::pull, "pull rows for " + source_of(index), index);
    for (std::uint32_t layer = 0; layer < model_.layers.size(); ++layer) {
      compute(pass_action::forward, "forward " + model_.layers[layer].name, layer);
      if (layout_.layers[layer].elements.count > 0)
        list_.back().needs.push_back(layout_.layers[layer].bucket);
      if (const auto table = model_.layers[layer].table)
        list_.back().needs.push_back(first_pull + layout_.tables[*table].lookup);
    }
    compute(pass_action::loss, "loss");
  }

  void add_backward_pass() {
    for (auto layer = static_cast<std::uint32_t>(model_.layers.size()); layer-- > 0;) {
      compute(pass_action::backward, "backward " + model_.layers[layer].name, layer);
      const layer_place& place = layout_.layers[layer];
      if (place.elements.count > 0 && place.elements.first == 0)
        exchange(operation_kind::push, fmt::format("push bucket {}", place.bucket), place.bucket);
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
  operation_list list_;
  std::optional<std::size_t> last_compute_;
};

}  // namespace

operation_list training_operations(const graph& model, const plan& layout) {
  pass_builder builder(model, layout);
  builder.add_forward_pass();
  builder.add_backward_pass();
  return builder.finish();
}

operation_list evaluation_operations(const graph& model, const plan& layout) {
  pass_builder builder(model, layout);
  builder.add_forward_pass();
  return builder.finish();
}

}  // namespace troupe::internal
