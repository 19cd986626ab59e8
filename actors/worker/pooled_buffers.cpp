#include "actors/worker/pooled_buffers.hpp"

#include <utility>

namespace troupe::internal {

round_payloads::round_payloads(const plan& layout)
    : values(layout.buckets.size()),
      gradients(layout.buckets.size()),
      slices(layout.buckets.size()),
      keys(layout.lookups.size()),
      rows(layout.lookups.size()),
      row_gradients(layout.lookups.size()),
      needs_counts(layout.lookups.size(), true) {}

std::span<const float> pooled_buffers::values(std::uint32_t bucket) {
  return payloads_.values[bucket].view<float>();
}

std::span<float> pooled_buffers::gradients(std::uint32_t bucket) {
  payload& gradient = payloads_.gradients[bucket];
  if (gradient.empty())
    gradient = pool_.allocate<float>(layout_.buckets[bucket].count);
  return gradient.writable<float>();
}

std::span<const float> pooled_buffers::slice_values(std::uint32_t bucket, std::size_t place) {
  return payloads_.slices[bucket].at(place).view<float>();
}

std::span<float> pooled_buffers::factors(std::uint32_t bucket, std::size_t count) {
  payloads_.gradients[bucket] = pool_.allocate<float>(count);
  return payloads_.gradients[bucket].writable<float>();
}

std::span<std::byte> pooled_buffers::room(std::uint32_t subject, std::size_t bytes) {
  payloads_.exchanged[subject] = pool_.allocate<std::byte>(bytes);
  return payloads_.exchanged[subject].writable<std::byte>();
}

std::span<const std::byte> pooled_buffers::result(std::uint32_t subject) {
  return taken_.emplace_back(std::move(payloads_.exchanged[subject])).view<std::byte>();
}

void pooled_buffers::set_keys(std::uint32_t lookup, const batch_keys& keys) {
  const std::size_t counted = payloads_.needs_counts[lookup] ? keys.keys().size() : 0;
  key_list& listed = payloads_.keys[lookup];
  listed = {pool_.copy_of(keys.keys()), pool_.allocate<std::uint32_t>(counted),
            pool_.allocate<std::uint32_t>(counted), keys.ends()};
  if (counted > 0)
    keys.count(listed.occurrences.writable<std::uint32_t>(),
               listed.fields.writable<std::uint32_t>());
}

std::span<const float> pooled_buffers::rows(table_place table) {
  return payloads_.rows[table.lookup].at(table.position).view<float>();
}

std::span<float> pooled_buffers::row_gradients(table_place table) {
  table_rows& of_lookup = payloads_.row_gradients[table.lookup];
  of_lookup.resize(layout_.lookups[table.lookup].tables.size());
  payload& gradients = of_lookup[table.position];
  if (gradients.empty())
    gradients = pool_.allocate<float>(rows(table).size());
  return gradients.writable<float>();
}

void pooled_buffers::set_ranked(std::span<const ranked_row> ranked) {
  payloads_.ranked = pool_.copy_of(ranked);
}

}  // namespace troupe::internal
