#include "learning/kernels/batch_norm.hpp"

#include <algorithm>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// In doubles, since the variance is a difference of these sums.
TROUPE_VECTORISED void add_channel_moments(std::span<const float> row, std::size_t channels,
                                           double* __restrict sums, double* __restrict squares) {
  for (std::size_t first = 0; first < row.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const double value = row[first + channel];
      sums[channel] += value;
      squares[channel] += value * value;
    }
  }
}

TROUPE_VECTORISED void scale_channels(std::span<const float> in, std::size_t channels,
                                      const float* means, const float* scales, const float* biases,
                                      float* __restrict out) {
  for (std::size_t first = 0; first < in.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel)
      out[first + channel] =
          (in[first + channel] - means[channel]) * scales[channel] + biases[channel];
  }
}

TROUPE_VECTORISED void add_channel_gradients(std::span<const float> in, const float* gradient,
                                             std::size_t channels, const float* means,
                                             double* __restrict products, double* __restrict sums) {
  for (std::size_t first = 0; first < in.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      products[channel] += gradient[first + channel] * (in[first + channel] - means[channel]);
      sums[channel] += gradient[first + channel];
    }
  }
}

/// Takes from the gradient its parts along a shift and a stretch, which normalising undoes.
TROUPE_VECTORISED void channel_gradient(std::span<const float> in, const float* gradient,
                                        std::size_t channels, const float* means,
                                        const float* scales, const float* shifts,
                                        const float* stretches, float* __restrict out) {
  for (std::size_t first = 0; first < in.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const float undone =
          shifts[channel] + (in[first + channel] - means[channel]) * stretches[channel];
      out[first + channel] = (gradient[first + channel] - undone) * scales[channel];
    }
  }
}

}  // namespace

void channel_normaliser::sum_values(const channel_rows& rows, std::span<double> out) const {
  std::fill(out.begin(), out.end(), 0.0);
  const std::size_t pixels = row_size_ / channels_;
  for (std::size_t row = 0; row < rows.weights.size(); ++row) {
    if (rows.weights[row] == 0)
      continue;
    add_channel_moments(rows.values.subspan(row * row_size_, row_size_), channels_, out.data(),
                        &out[channels_]);
    out.back() += static_cast<double>(pixels);
  }
}

void channel_normaliser::prepare(std::span<const double> sums, std::span<const float> running_mean,
                                 std::span<const float> running_variance,
                                 std::span<const float> weight) {
  count_ = sums.empty() || sums.back() < 2 ? 0 : sums.back();
  for (std::size_t channel = 0; channel < channels_; ++channel) {
    double centre = running_mean[channel];
    double spread = running_variance[channel];
    if (count_ > 0) {
      centre = sums[channel] / count_;
      spread = std::max(sums[channels_ + channel] / count_ - centre * centre, 0.0);
    }
    const double inverse = 1 / std::sqrt(spread + epsilon_);
    all(mean)[channel] = static_cast<float>(centre);
    all(variance)[channel] =
        static_cast<float>(count_ > 0 ? spread * count_ / (count_ - 1) : spread);
    all(inverse_deviation)[channel] = static_cast<float>(inverse);
    all(scale)[channel] = static_cast<float>(weight.empty() ? inverse : inverse * weight[channel]);
    all(zero)[channel] = 0;
  }
}

void channel_normaliser::forward(std::span<const float> in, std::span<const float> bias,
                                 std::span<float> out) {
  const auto work = [&](range pixels) {
    const std::size_t first = pixels.first * channels_;
    scale_channels(in.subspan(first, pixels.count * channels_), channels_, all(mean), all(scale),
                   bias.empty() ? all(zero) : bias.data(), out.data() + first);
  };
  share_among_threads(in.size() / channels_, std::cref(work));
}

void channel_normaliser::sum_gradients(std::span<const float> in,
                                       std::span<const float> output_gradient,
                                       std::span<double> out) {
  std::fill(out.begin(), out.end(), 0.0);
  add_channel_gradients(in, output_gradient.data(), channels_, all(mean), out.data(),
                        &out[channels_]);
  for (std::size_t channel = 0; channel < channels_; ++channel)
    out[channel] *= all(inverse_deviation)[channel];
}

void channel_normaliser::input_gradient(const channel_rows& rows,
                                        std::span<const float> output_gradient,
                                        std::span<const double> sums, std::span<float> out) {
  const double share = count_ > 0 ? 1 / count_ : 0;
  for (std::size_t channel = 0; channel < channels_; ++channel) {
    all(stretch)[channel] =
        static_cast<float>(sums[channel] * share * all(inverse_deviation)[channel]);
    all(shift)[channel] = static_cast<float>(sums[channels_ + channel] * share);
  }
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row) {
      const std::size_t first = row * row_size_;
      const bool counts = rows.weights[row] != 0;
      channel_gradient(rows.values.subspan(first, row_size_), &output_gradient[first], channels_,
                       all(mean), all(scale), all(counts ? shift : zero),
                       all(counts ? stretch : zero), &out[first]);
    }
  };
  share_among_threads(rows.weights.size(), std::cref(work));
}

}  // namespace troupe::internal
