#include "actors/server/slice_update.hpp"

#include <algorithm>
#include <mutex>

#include "learning/kernels/threads.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {
namespace {

/// Fewer elements are updated before a second thread would have begun.
constexpr std::size_t least_shared_update = 16384;

}  // namespace

payload sum_shares(const std::vector<message::update>& shares, buffer_pool& pool) {
  std::vector<gradient_share> parts;
  parts.reserve(shares.size());
  for (const message::update& share : shares)
    parts.push_back({share.ranks, share.gradient});
  const precision format = shares.front().format;
  return to_float32(sum_of(parts, format, pool), format, pool);
}

std::optional<std::size_t> slice_update::apply(const prepared_job& job, const slice& part,
                                               const step_factors& factors, buffer_pool& pool) {
  ++content.version;
  if (shares.empty())
    return std::nullopt;
  // Checkpoints and tables number updates by steps, so this one counts even if it moves nothing.
  ++content.updates;
  if (shares.front().weightless)
    return std::nullopt;
  const payload gradient = sum_shares(shares, pool);
  shares.clear();
  for (payload& field : content.state) {
    // A checkpoint that is still being written keeps the old buffer.
    if (!field.unique())
      field = pool.copy_of(field.view<float>());
  }
  payload next = pool.allocate<float>(part.elements.count);
  use_kernel_threads(
      part.elements.count < least_shared_update ? 1 : job.spec.cluster.threads_per_worker);
  std::mutex mutex;
  std::optional<std::size_t> at_fault;
  const auto work = [&](range own) {
    std::vector<float*> state(content.state.size());
    for (const piece& whole : part.pieces) {
      const range run = overlap({whole.offset, whole.elements.count}, own);
      if (run.count == 0)
        continue;
      for (std::size_t field = 0; field < state.size(); ++field)
        state[field] = content.state[field].writable<float>().data() + run.first;
      if (!job.policy.apply(job.model->parameters[whole.parameter], factors,
                            {content.updates, gradient.view<float>().subspan(run.first, run.count),
                             content.values.view<float>().data() + run.first,
                             next.writable<float>().data() + run.first, state})) {
        const std::lock_guard lock(mutex);
        at_fault = std::min(at_fault.value_or(whole.parameter), whole.parameter);
      }
    }
  };
  share_among_threads(part.elements.count, std::cref(work));
  if (at_fault)
    return at_fault;
  content.values = std::move(next);
  return std::nullopt;
}

}  // namespace troupe::internal
