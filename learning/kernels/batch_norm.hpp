#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/buffer.hpp"

namespace troupe::internal {

/// Channels-last rows of one size.
struct channel_rows {
  std::span<const float> values;
  /// One for each row. Those of weight 0 have no part in the statistics.
  std::span<const float> weights;
};

/// Normalises each channel by statistics that many workers' rows add up to.
class channel_normaliser {
 public:
  channel_normaliser(std::size_t channels, std::size_t row_size, double epsilon)
      : channels_(channels), row_size_(row_size), epsilon_(epsilon) {}

  /// Each channel's sum, each one's sum of squares, and how many values a channel has.
  std::size_t value_sum_count() const { return 2 * channels_ + 1; }
  void sum_values(const channel_rows& rows, std::span<double> out) const;

  /// Chooses the statistics for all that follows: those that `sum_values` adds up to, or the
  /// running ones if `sums` is empty or has too few values for a variance. `weight` may be empty.
  void prepare(std::span<const double> sums, std::span<const float> running_mean,
               std::span<const float> running_variance, std::span<const float> weight);

  /// `bias` may be empty.
  void forward(std::span<const float> in, std::span<const float> bias, std::span<float> out);

  /// The gradients of the weight and then of the bias, whether or not the layer has those.
  std::size_t gradient_sum_count() const { return 2 * channels_; }
  void sum_gradients(std::span<const float> in, std::span<const float> output_gradient,
                     std::span<double> out);

  /// `sums` are what `sum_gradients` adds up to.
  void input_gradient(const channel_rows& rows, std::span<const float> output_gradient,
                      std::span<const double> sums, std::span<float> out);

  /// The means, and then the unbiased variances.
  std::span<const float> statistics() {
    return figures_.room_for(figure_count * channels_).first(2 * channels_);
  }

 private:
  /// What is kept for each channel.
  enum figure { mean, variance, inverse_deviation, scale, shift, stretch, zero, figure_count };

  float* all(figure which) {
    return &figures_.room_for(figure_count * channels_)[which * channels_];
  }

  std::size_t channels_;
  std::size_t row_size_;
  double epsilon_;
  /// How many values of a channel made its statistics, or 0 if they are the running ones.
  double count_ = 0;
  buffer<float> figures_;
};

}  // namespace troupe::internal
