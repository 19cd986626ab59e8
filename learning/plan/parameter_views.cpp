#include "learning/plan/parameter_views.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"

namespace troupe::internal {
namespace {

std::vector<holding> runs_within(std::span<const holding> all, range wanted) {
  std::vector<holding> runs;
  for (const holding& run : all) {
    const range common = overlap(run.elements, wanted);
    if (common.count > 0)
      runs.push_back({run.bucket, common, run.offset + common.first - run.elements.first});
  }
  return runs;
}

/// None unless the runs lie one after another in one bucket.
std::optional<bucket_run> join_runs(std::span<const holding> runs) {
  bucket_run place;
  if (!runs.empty())
    place = {runs.front().bucket, {runs.front().offset, 0}};
  for (const holding& run : runs) {
    if (run.bucket != place.bucket || run.offset != place.elements.end())
      return std::nullopt;
    place.elements.count += run.elements.count;
  }
  return place;
}

}  // namespace

parameter_views::parameter_views(const graph& model, const plan& layout, std::uint32_t rank)
    : model_(model), views_(model.layers.size()), accumulates_(layout.buckets.size(), false) {
  std::vector<std::size_t> users(model.parameters.size());
  for (const graph_layer& node : model.layers) {
    for (const parameter_use& use : node.uses)
      ++users[use.parameter];
  }
  for (std::size_t layer = 0; layer < views_.size(); ++layer) {
    layer_view& view = views_[layer];
    std::vector<holding> all_runs;
    bool is_tied = false;
    for (const parameter_use& use : model.layers[layer].uses) {
      const range elements = elements_used(model, layout.parts, layer, use, rank);
      if (elements.count == 0)
        continue;
      const std::vector<holding> runs = runs_within(
          layout.holdings[use.parameter], elements_held(model, layout.parts, layer, use, rank));
      view.tensors.push_back({use, elements, runs});
      view.count += elements.count;
      all_runs.insert(all_runs.end(), runs.begin(), runs.end());
      is_tied = is_tied || users[use.parameter] > 1;
    }
    if (!is_tied)
      view.place = join_runs(all_runs);
    std::set<std::uint32_t> buckets;
    for (const holding& run : all_runs) {
      buckets.insert(run.bucket);
      if (!view.place)
        accumulates_[run.bucket] = true;
    }
    view.buckets.assign(buckets.begin(), buckets.end());
  }
  begin_round();
}

void parameter_views::begin_round() {
  needs_zeros_ = accumulates_;
  for (layer_view& view : views_)
    view.is_copied = false;
}

std::span<const float> parameter_views::values(std::size_t layer, bucket_memory& memory) {
  layer_view& view = views_[layer];
  if (view.count == 0)
    return {};
  if (view.place)
    return memory.values(view.place->bucket).subspan(view.place->elements.first, view.count);
  const std::span<float> all = view.copy.room_for(view.count);
  if (!std::exchange(view.is_copied, true)) {
    std::size_t offset = 0;
    for (const tensor_view& tensor : view.tensors) {
      copy_values(tensor, memory, all.subspan(offset, tensor.elements.count));
      offset += tensor.elements.count;
    }
  }
  return all;
}

std::span<float> parameter_views::gradient_room(std::size_t layer, bucket_memory& memory) {
  const layer_view& view = views_[layer];
  if (view.count == 0)
    return {};
  if (view.place)
    return gradients_of(view.place->bucket, memory).subspan(view.place->elements.first, view.count);
  return gradients_.room_for(view.count);
}

void parameter_views::keep_gradients(std::size_t layer, bucket_memory& memory) {
  const layer_view& view = views_[layer];
  if (view.place)
    return;
  std::span<const float> rest = gradients_.room_for(view.count);
  for (const tensor_view& tensor : view.tensors) {
    add_gradients(tensor, rest.first(tensor.elements.count), memory);
    rest = rest.subspan(tensor.elements.count);
  }
}

std::uint64_t parameter_views::copied_bytes() const {
  std::size_t values = 0;
  std::size_t gradients = 0;
  std::size_t transposed = 0;
  for (const layer_view& view : views_) {
    if (view.place)
      continue;
    values += view.count;
    gradients = std::max(gradients, view.count);
    for (const tensor_view& tensor : view.tensors) {
      if (tensor.use.transposed)
        transposed = std::max(transposed, tensor.runs.back().elements.end());
    }
  }
  return (values + gradients + 2 * transposed) * sizeof(float);
}

void parameter_views::copy_values(const tensor_view& tensor, bucket_memory& memory,
                                  std::span<float> out) {
  const shape& stored = model_.parameters[tensor.use.parameter].dimensions;
  const std::span<float> joined =
      tensor.use.transposed ? stored_.room_for(element_count(stored)) : out;
  std::span<float> rest = joined;
  for (const holding& run : tensor.runs) {
    const std::size_t count = run.elements.count;
    copy(memory.values(run.bucket).subspan(run.offset, count), rest.first(count));
    rest = rest.subspan(count);
  }
  if (tensor.use.transposed) {
    const std::span<float> transposed = transposed_.room_for(joined.size());
    transpose_each(joined, stored[0], stored[1], transposed);
    copy(transposed.subspan(tensor.elements.first, tensor.elements.count), out);
  }
}

void parameter_views::add_gradients(const tensor_view& tensor, std::span<const float> gradients,
                                    bucket_memory& memory) {
  if (tensor.use.transposed) {
    const shape& stored = model_.parameters[tensor.use.parameter].dimensions;
    const std::span<float> transposed = transposed_.room_for(element_count(stored));
    set_zero(transposed);
    copy(gradients, transposed.subspan(tensor.elements.first, tensor.elements.count));
    const std::span<float> restored = stored_.room_for(transposed.size());
    transpose_each(transposed, stored[1], stored[0], restored);
    gradients = restored;
  }
  for (const holding& run : tensor.runs) {
    const std::span<float> total =
        gradients_of(run.bucket, memory).subspan(run.offset, run.elements.count);
    add(total, gradients.first(total.size()), total);
    gradients = gradients.subspan(total.size());
  }
}

std::span<float> parameter_views::gradients_of(std::uint32_t bucket, bucket_memory& memory) {
  const std::span<float> all = memory.gradients(bucket);
  if (needs_zeros_[bucket])
    set_zero(all);
  needs_zeros_[bucket] = false;
  return all;
}

}  // namespace troupe::internal
