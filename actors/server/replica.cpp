#include "actors/server/replica.hpp"

#include "config/error.hpp"
#include "learning/kernels/scaled_sum.hpp"

namespace troupe::internal {

bool sync_cycle::begin() {
  if (in_flight_ || (updates_ < every_ && !flush_is_due_))
    return false;
  updates_ = 0;
  is_flush_ = std::exchange(flush_is_due_, false);
  return in_flight_ = true;
}

payload add_change(const payload& global, const payload& change, float scale, buffer_pool& pool) {
  if (change.size() != global.size())
    throw failure("a sync brought {} bytes for a slice of {}", change.size(), global.size());
  payload sum = pool.allocate<std::byte>(global.size());
  add_scaled(global.view<float>(), change.view<float>(), scale, sum.writable<float>());
  return sum;
}

payload slice_replica::take_change(const payload& values, buffer_pool& pool) {
  sent_ = values;
  return add_change(values, std::exchange(baseline_, {}), -1, pool);
}

payload slice_replica::merge(const payload& values, payload global, buffer_pool& pool) {
  baseline_ = std::move(global);
  return add_change(baseline_, add_change(values, std::exchange(sent_, {}), -1, pool), 1, pool);
}

}  // namespace troupe::internal
