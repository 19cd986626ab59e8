#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// One Worker's buckets in one round.
class bucket_memory {
 public:
  virtual ~bucket_memory() = default;

  virtual std::span<const float> values(std::uint32_t bucket) = 0;

  /// The same room each time in a round. At first it holds anything.
  virtual std::span<float> gradients(std::uint32_t bucket) = 0;
};

struct bucket_run {
  std::uint32_t bucket = 0;
  range elements;
};

/// Lends layers their parameters out of a Worker's buckets, and puts their gradients there. A layer
/// works in its bucket itself unless it has a tied parameter; then it gets copies, and its
/// gradients are added.
class parameter_views {
 public:
  /// `model` must outlive it.
  parameter_views(const graph& model, const plan& layout, std::uint32_t rank);

  void begin_round();

  /// This Worker's part, laid out as `net::forward` takes it.
  std::span<const float> values(std::size_t layer, bucket_memory& memory);

  /// Where the layer is to write its gradients. `keep_gradients` must follow.
  std::span<float> gradient_room(std::size_t layer, bucket_memory& memory);
  void keep_gradients(std::size_t layer, bucket_memory& memory);

  /// The buckets that the layer reads on this Worker, ascending.
  const std::vector<std::uint32_t>& buckets_of(std::size_t layer) const {
    return loans_[layer].buckets;
  }

  /// How many bytes its copies take.
  std::uint64_t copied_bytes() const;

 private:
  struct tensor_loan {
    parameter_use use;
    /// Within the tensor as the layer sees it.
    range elements;
    /// Where the parameter's elements lie. All of them, if it is transposed.
    std::vector<holding> runs;
  };

  struct layer_loan {
    std::vector<tensor_loan> tensors;
    std::size_t count = 0;
    std::vector<std::uint32_t> buckets;
    /// Set if it works in its bucket itself.
    std::optional<bucket_run> place;
    buffer<float> copy;
    bool is_copied = false;
  };

  void copy_values(const tensor_loan& tensor, bucket_memory& memory, std::span<float> out);
  void add_gradients(const tensor_loan& tensor, std::span<const float> gradients,
                     bucket_memory& memory);
  std::span<float> gradients_of(std::uint32_t bucket, bucket_memory& memory);

  const graph& model_;
  std::vector<layer_loan> loans_;
  /// By bucket: whether gradients are added in it, and whether it is yet to be zeroed for that.
  std::vector<bool> accumulates_;
  std::vector<bool> needs_zeros_;
  buffer<float> gradients_;
  /// A whole transposed parameter, as its owner and as its borrower sees it.
  buffer<float> as_owned_;
  buffer<float> as_borrowed_;
};

}  // namespace troupe::internal
