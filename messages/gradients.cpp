#include "messages/gradients.hpp"

#include "learning/kernels/rounding.hpp"
#include "learning/plan/sum_tree.hpp"

namespace troupe::internal {
namespace {

template <class Element>
payload sum_as(const std::vector<gradient_share>& shares, buffer_pool& pool) {
  std::vector<partial_sum_of<Element>> parts;
  parts.reserve(shares.size());
  for (const gradient_share& share : shares)
    parts.push_back({share.ranks, share.gradient.view<Element>()});
  payload sum = pool.allocate<Element>(parts.front().values.size());
  sum_along_tree(parts, sum.writable<Element>());
  return sum;
}

}  // namespace

payload sum_of(const std::vector<gradient_share>& shares, precision format, buffer_pool& pool) {
  if (shares.size() == 1)
    return shares.front().gradient;
  return format == precision::float32 ? sum_as<float>(shares, pool)
                                      : sum_as<troupe::bfloat16>(shares, pool);
}

payload to_bfloat16(const payload& gradient, buffer_pool& pool) {
  payload rounded = pool.allocate<troupe::bfloat16>(gradient.view<float>().size());
  narrow(gradient.view<float>(), rounded.writable<troupe::bfloat16>());
  return rounded;
}

}  // namespace troupe::internal
