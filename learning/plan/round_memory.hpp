#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// One Worker's buckets in one round.
class bucket_memory {
 public:
  virtual ~bucket_memory() = default;

  virtual std::span<const float> values(std::uint32_t bucket) = 0;

  /// The same room each time in a round. At first it holds anything.
  virtual std::span<float> gradients(std::uint32_t bucket) = 0;
};

/// Its buckets, and what it exchanges with other Workers.
class round_memory : public bucket_memory {
 public:
  /// A factored bucket has these two in place of `values` and `gradients`: the values of the slice
  /// at that place in it, and room for `count` values of factors.
  virtual std::span<const float> slice_values(std::uint32_t bucket, std::size_t place) = 0;
  virtual std::span<float> factors(std::uint32_t bucket, std::size_t count) = 0;

  /// The buffer that the exchange of this subject will send, add up or fill.
  virtual std::span<std::byte> room(std::uint32_t subject, std::size_t bytes) = 0;

  /// What that exchange brought. It lasts until the operation that asks for it ends.
  virtual std::span<const std::byte> result(std::uint32_t subject) = 0;
};

}  // namespace troupe::internal
