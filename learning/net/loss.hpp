#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "config/section.hpp"
#include "learning/data/batch.hpp"
#include "learning/layers/layer.hpp"
#include "learning/net/metrics.hpp"

namespace troupe::internal {

/// Scores the last layer's output against the labels. It keeps no state, so threads may share it.
class loss_function {
 public:
  virtual ~loss_function() = default;

  /// How many classes it tells apart.
  virtual std::int64_t classes() const = 0;

  /// Overwrites `gradient`, which is laid out as `output`, with that of the summed loss divided
  /// by `batch_weight`. A row of weight 0 counts in `rows` and in nothing else.
  virtual loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                            std::span<float> gradient) const = 0;
};

/// Reads `loss` from the job's `model` object, and refuses an `output` that does not suit it.
std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output);

}  // namespace troupe::internal
