#include "actors/server/slice_update.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <mutex>

#include "actors/server/slice_gradient.hpp"

namespace troupe::internal {

bool is_frozen_slice(const prepared_job& job, std::uint32_t index) {
  return std::ranges::all_of(job.layout.slices[index].pieces, [&](const piece& run) {
    return job.model->parameters[run.parameter].settings.frozen;
  });
}

std::optional<std::size_t> slice_update::apply(const prepared_job& job, std::uint32_t index,
                                               const step_factors& factors, buffer_pool& pool) {
  ++content.version;
  if (shares.empty())
    return std::nullopt;
  // Checkpoints and tables number updates by steps, so this one counts even if it moves nothing.
  ++content.updates;
  if (shares.front().weightless || is_frozen_slice(job, index))
    return std::nullopt;
  for (payload& field : content.state) {
    // A checkpoint that is still being written keeps the old buffer.
    if (!field.unique())
      field = pool.copy_of(field.view<float>());
  }
  const slice& part = job.layout.slices[index];
  payload next = pool.allocate<float>(part.elements.count);
  std::mutex mutex;
  std::optional<std::size_t> at_fault;
  const auto apply_block = [&](std::size_t first, std::span<const float> gradient) {
    absl::InlinedVector<float*, 4> state(content.state.size());
    for (const piece& whole : part.pieces) {
      const range run = overlap({whole.offset, whole.elements.count}, {first, gradient.size()});
      if (run.count == 0)
        continue;
      for (std::size_t field = 0; field < state.size(); ++field)
        state[field] = content.state[field].writable<float>().data() + run.first;
      if (!job.policy.apply(job.model->parameters[whole.parameter], factors,
                            {content.updates, gradient.subspan(run.first - first, run.count),
                             content.values.view<float>().data() + run.first,
                             next.writable<float>().data() + run.first, state})) {
        const std::lock_guard lock(mutex);
        at_fault = std::min(at_fault.value_or(whole.parameter), whole.parameter);
      }
    }
  };
  const std::uint32_t threads = job.spec.cluster.threads_per_worker;
  if (measured.empty())
    slice_gradient(job.layout, index, shares, threads).for_each_block(std::cref(apply_block));
  else
    slice_gradient::for_each_block(measured.view<float>(), threads, std::cref(apply_block));
  shares.clear();
  measured = {};
  if (at_fault)
    return at_fault;
  content.values = std::move(next);
  return std::nullopt;
}

}  // namespace troupe::internal
