#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/plan/plan.hpp"
#include "learning/plan/round_memory.hpp"

namespace troupe::internal {

struct bucket_run {
  std::uint32_t bucket = 0;
  range elements;
};

/// Finds each layer's parameters in a Worker's buckets, and puts their gradients there. A layer
/// works in its bucket itself unless it has a tied parameter. Then it gets copies, and its
/// gradients are added to the bucket's.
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
    return views_[layer].buckets;
  }

  /// How many bytes its copies take.
  std::uint64_t copied_bytes() const;

 private:
  struct tensor_view {
    parameter_use use;
    /// Within the tensor as the layer sees it.
    range elements;
    /// Where the parameter's elements lie. All of them, if it is transposed.
    std::vector<holding> runs;
  };

  struct layer_view {
    std::vector<tensor_view> tensors;
    std::size_t count = 0;
    std::vector<std::uint32_t> buckets;
    /// Set if it works in its bucket itself.
    std::optional<bucket_run> place;
    buffer<float> copy;
    bool is_copied = false;
  };

  void copy_values(const tensor_view& tensor, bucket_memory& memory, std::span<float> out);
  void add_gradients(const tensor_view& tensor, std::span<const float> gradients,
                     bucket_memory& memory);
  std::span<float> gradients_of(std::uint32_t bucket, bucket_memory& memory);

  const graph& model_;
  std::vector<layer_view> views_;
  /// By bucket: whether gradients are added in it, and whether it is yet to be zeroed for that.
  std::vector<bool> accumulates_;
  std::vector<bool> needs_zeros_;
  buffer<float> gradients_;
  /// A whole transposed parameter, as it is stored and as the layer that shares it sees it.
  buffer<float> stored_;
  buffer<float> transposed_;
};

}  // namespace troupe::internal
