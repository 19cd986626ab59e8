#pragma once

#include <functional>
#include <span>
#include <vector>

#include "learning/plan/plan.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/parameters.hpp"

namespace troupe::internal {

/// The gradient of one slice in one step: the sum of its shares along the fixed tree over ranks, or
/// the product of their factors. It is made block by block, so that each is used while in the
/// cache.
class slice_gradient {
 public:
  /// Takes a block, and where it begins within the slice. Several threads may call it at once.
  using block_handler = std::function<void(std::size_t first, std::span<const float> block)>;

  /// The shares are in rank order, and there is at least one. They and `layout` must outlive it.
  slice_gradient(const plan& layout, std::uint32_t index, std::span<const message::update> shares,
                 std::uint32_t threads)
      : part_(layout.slices[index]),
        bucket_(layout.buckets[part_.bucket]),
        shares_(shares),
        threads_(threads) {}

  void for_each_block(const block_handler& use) const;

  /// All the blocks in one buffer.
  payload whole(buffer_pool& pool) const;

  /// Likewise for a gradient that is whole already.
  static void for_each_block(std::span<const float> gradient, std::uint32_t threads,
                             const block_handler& use);

 private:
  bool is_one_share() const;
  void multiply_factors(const block_handler& use) const;

  const slice& part_;
  const bucket& bucket_;
  std::span<const message::update> shares_;
  std::uint32_t threads_;
};

}  // namespace troupe::internal
