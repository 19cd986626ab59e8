#include "actors/server/slice_gradient.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#include "learning/kernels/linear_products.hpp"
#include "learning/kernels/rounding.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/plan/sum_tree.hpp"

namespace troupe::internal {
namespace {

/// Fewer elements are updated before a second thread would have begun.
constexpr std::size_t least_shared_update = 16384;

/// A sum of this many elements stays in the first-level cache until the optimizer has read it.
constexpr std::size_t summed_block = 2048;

void use_threads_for(std::size_t elements, std::uint32_t threads) {
  use_kernel_threads(elements < least_shared_update ? 1 : threads);
}

template <class Element>
void add_shares(std::span<const message::update> shares, range elements,
                const slice_gradient::block_handler& use) {
  std::vector<partial_sum_of<Element>> parts(shares.size());
  alignas(64) std::array<Element, summed_block> sum;
  for (std::size_t first = elements.first; first < elements.end(); first += sum.size()) {
    const std::size_t count = std::min(sum.size(), elements.end() - first);
    for (std::size_t index = 0; index < parts.size(); ++index)
      parts[index] = {shares[index].ranks,
                      shares[index].gradient.view<Element>().subspan(first, count)};
    sum_along_tree(parts, std::span(sum).first(count));
    if constexpr (std::is_same_v<Element, float>) {
      use(first, std::span(sum).first(count));
    } else {
      alignas(64) std::array<float, summed_block> wide;
      widen(std::span(sum).first(count), std::span(wide).first(count));
      use(first, std::span(wide).first(count));
    }
  }
}

}  // namespace

bool slice_gradient::is_one_share() const {
  return !bucket_.factored && shares_.size() == 1 && shares_.front().format == precision::float32;
}

void slice_gradient::for_each_block(std::span<const float> gradient, std::uint32_t threads,
                                    const block_handler& use) {
  use_threads_for(gradient.size(), threads);
  const auto work = [&](range own) { use(own.first, gradient.subspan(own.first, own.count)); };
  share_among_threads(gradient.size(), std::cref(work));
}

void slice_gradient::for_each_block(const block_handler& use) const {
  if (is_one_share()) {
    for_each_block(shares_.front().gradient.view<float>(), threads_, use);
    return;
  }
  use_threads_for(part_.elements.count, threads_);
  if (bucket_.factored) {
    multiply_factors(use);
    return;
  }
  const auto work = [&](range own) {
    if (shares_.front().format == precision::float32)
      add_shares<float>(shares_, own, use);
    else
      add_shares<troupe::bfloat16>(shares_, own, use);
  };
  share_among_threads(part_.elements.count, std::cref(work));
}

void slice_gradient::multiply_factors(const block_handler& use) const {
  const weight_shape size = *bucket_.factored;
  std::vector<std::span<const float>> factors;
  factors.reserve(shares_.size());
  for (const message::update& share : shares_)
    factors.push_back(share.gradient.view<float>());
  const range weight = part_.pieces.front().elements;
  const auto use_rows = [&](range units, std::span<const float> gradient) {
    use(units.first * size.features - weight.first, gradient);
  };
  const auto work = [&](range own) {
    if (own.count > 0)
      weight_gradient(size, factors, {weight.first / size.features + own.first, own.count},
                      std::cref(use_rows));
  };
  share_among_threads(weight.count / size.features, std::cref(work));
  if (part_.pieces.size() > 1) {
    std::vector<float> bias(size.units);
    bias_gradient(size, factors, bias);
    use(weight.count, bias);
  }
}

payload slice_gradient::whole(buffer_pool& pool) const {
  if (is_one_share())
    return shares_.front().gradient;
  payload all = pool.allocate<float>(part_.elements.count);
  for_each_block([&all](std::size_t first, std::span<const float> block) {
    std::ranges::copy(block, all.writable<float>().subspan(first).begin());
  });
  return all;
}

}  // namespace troupe::internal
