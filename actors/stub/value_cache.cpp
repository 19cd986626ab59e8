#include "actors/stub/value_cache.hpp"

#include <algorithm>

namespace troupe::internal {

bool value_cache::fetch(std::uint32_t worker, const message::fetch& request) {
  entry& held = entries_[{worker, request.bucket}];
  held.wanted_version = request.version;
  if (held.newest)
    answer_if_wanted(worker, held);
  return held.newest.has_value();
}

void value_cache::store(std::uint32_t worker, message::bucket_values values) {
  if (setup_.cluster().share_parameters)
    share_with_other_groups(worker, values);
  entry& held = entries_[{worker, values.bucket}];
  held.newest = std::move(values);
  answer_if_wanted(worker, held);
}

void value_cache::share_with_other_groups(std::uint32_t worker,
                                          const message::bucket_values& values) {
  const cluster_spec& cluster = setup_.cluster();
  const std::uint32_t group = setup_.group_of(worker);
  for (auto& [key, held] : entries_) {
    const std::uint32_t other = setup_.group_of(key.first);
    if (held.newest && held.newest->bucket == values.bucket && other != group &&
        cluster.server_group_of(other) == cluster.server_group_of(group))
      held.newest->values = values.values;
  }
}

void value_cache::answer_if_wanted(std::uint32_t worker, entry& held) {
  if (held.wanted_version != held.newest->version)
    return;
  held.wanted_version.reset();
  self_.post(worker_at{worker}, *held.newest);
}

std::map<std::uint32_t, std::uint64_t> value_cache::versions() const {
  std::map<std::uint32_t, std::uint64_t> newest;
  for (const auto& each : entries_) {
    if (const auto& held = each.second.newest)
      newest[held->bucket] = std::max(newest[held->bucket], held->version);
  }
  return newest;
}

}  // namespace troupe::internal
