#include "learning/plan/parameter_views.hpp"

#include <algorithm>
#include <set>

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
    : model_(model), loans_(model.layers.size()), accumulates_(layout.buckets.size(), false) {
  std::vector<std::size_t> users(model.parameters.size());
  for (const graph_layer& node : model.layers) {
    for (const parameter_use& use : node.uses)
      ++users[use.parameter];
  }
  for (std::size_t layer = 0; layer < loans_.size(); ++layer) {
    layer_loan& loan = loans_[layer];
    std::vector<holding> all_runs;
    bool is_tied = false;
    for (const parameter_use& use : model.layers[layer].uses) {
      const range elements = elements_used(model, layout.parts, layer, use, rank);
      if (elements.count == 0)
        continue;
      const std::vector<holding> runs = runs_within(
          layout.holdings[use.parameter], elements_held(model, layout.parts, layer, use, rank));
      loan.tensors.push_back({use, elements, runs});
      loan.count += elements.count;
      all_runs.insert(all_runs.end(), runs.begin(), runs.end());
      is_tied = is_tied || users[use.parameter] > 1;
    }
    if (!is_tied)
      loan.place = join_runs(all_runs);
    std::set<std::uint32_t> buckets;
    for (const holding& run : all_runs) {
      buckets.insert(run.bucket);
      if (!loan.place)
        accumulates_[run.bucket] = true;
    }
    loan.buckets.assign(buckets.begin(), buckets.end());
  }
  begin_round();
}

void parameter_views::begin_round() {
  needs_zeros_ = accumulates_;
  for (layer_loan& loan : loans_)
    loan.is_copied = false;
}

std::span<const float> parameter_views::values(std::size_t layer, bucket_memory& memory) {
  layer_loan& loan = loans_[layer];
  if (loan.count == 0)
    return {};
  if (loan.place)
    return memory.values(loan.place->bucket).subspan(loan.place->elements.first, loan.count);
  const std::span<float> all = loan.copy.room_for(loan.count);
  if (!std::exchange(loan.is_copied, true)) {
    std::size_t offset = 0;
    for (const tensor_loan& tensor : loan.tensors) {
      copy_values(tensor, memory, all.subspan(offset, tensor.elements.count));
      offset += tensor.elements.count;
    }
  }
  return all;
}

std::span<float> parameter_views::gradient_room(std::size_t layer, bucket_memory& memory) {
  const layer_loan& loan = loans_[layer];
  if (loan.count == 0)
    return {};
  if (loan.place)
    return gradients_of(loan.place->bucket, memory).subspan(loan.place->elements.first, loan.count);
  return gradients_.room_for(loan.count);
}

void parameter_views::keep_gradients(std::size_t layer, bucket_memory& memory) {
  const layer_loan& loan = loans_[layer];
  if (loan.place)
    return;
  std::span<const float> rest = gradients_.room_for(loan.count);
  for (const tensor_loan& tensor : loan.tensors) {
    add_gradients(tensor, rest.first(tensor.elements.count), memory);
    rest = rest.subspan(tensor.elements.count);
  }
}

std::uint64_t parameter_views::copied_bytes() const {
  std::size_t values = 0;
  std::size_t gradients = 0;
  std::size_t transposed = 0;
  for (const layer_loan& loan : loans_) {
    if (loan.place)
      continue;
    values += loan.count;
    gradients = std::max(gradients, loan.count);
    for (const tensor_loan& tensor : loan.tensors) {
      if (tensor.use.transposed)
        transposed = std::max(transposed, tensor.runs.back().elements.end());
    }
  }
  return (values + gradients + 2 * transposed) * sizeof(float);
}

void parameter_views::copy_values(const tensor_loan& tensor, bucket_memory& memory,
                                  std::span<float> out) {
  const shape& owned = model_.parameters[tensor.use.parameter].dimensions;
  const std::span<float> joined =
      tensor.use.transposed ? as_owned_.room_for(element_count(owned)) : out;
  std::span<float> rest = joined;
  for (const holding& run : tensor.runs) {
    const std::size_t count = run.elements.count;
    copy(memory.values(run.bucket).subspan(run.offset, count), rest.first(count));
    rest = rest.subspan(count);
  }
  if (tensor.use.transposed) {
    const std::span<float> borrowed = as_borrowed_.room_for(joined.size());
    transpose_each(joined, owned[0], owned[1], borrowed);
    copy(borrowed.subspan(tensor.elements.first, tensor.elements.count), out);
  }
}

void parameter_views::add_gradients(const tensor_loan& tensor, std::span<const float> gradients,
                                    bucket_memory& memory) {
  if (tensor.use.transposed) {
    const shape& owned = model_.parameters[tensor.use.parameter].dimensions;
    const std::span<float> borrowed = as_borrowed_.room_for(element_count(owned));
    std::fill(borrowed.begin(), borrowed.end(), 0.0F);
    copy(gradients, borrowed.subspan(tensor.elements.first, tensor.elements.count));
    const std::span<float> turned = as_owned_.room_for(borrowed.size());
    transpose_each(borrowed, owned[1], owned[0], turned);
    gradients = turned;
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
    std::fill(all.begin(), all.end(), 0.0F);
  needs_zeros_[bucket] = false;
  return all;
}

}  // namespace troupe::internal
