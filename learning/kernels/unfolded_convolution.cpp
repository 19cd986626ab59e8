#include <algorithm>
#include <functional>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/convolution.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// The window's places at which element `tap` of its kernel lies on the image, not on padding.
range places_inside(const window_axis& axis, std::size_t tap) {
  const auto first_reaching = [&](std::size_t position) {
    const std::size_t distance = position - std::min(position, tap);
    return std::min(axis.output(), (distance + axis.stride - 1) / axis.stride);
  };
  const std::size_t first = first_reaching(axis.padding);
  return {first, first_reaching(axis.padding + axis.input) - first};
}

/// Neighbours in a row of patches that come from one line of the image.
struct patch_run {
  range in_patches;
  std::size_t first_in_image = 0;
};

std::vector<patch_run> plan_runs(const sliding_window& window) {
  const window_axis& height = window.height;
  const window_axis& width = window.width;
  const std::size_t area = height.kernel * width.kernel;
  std::vector<patch_run> runs;
  for (std::size_t tap = 0; tap < window.channels * area; ++tap) {
    const std::size_t tap_line = tap % area / width.kernel;
    const std::size_t tap_column = tap % width.kernel;
    const range downs = places_inside(height, tap_line);
    const range acrosses = places_inside(width, tap_column);
    if (acrosses.count == 0)
      continue;
    const std::size_t column = acrosses.first * width.stride + tap_column - width.padding;
    for (std::size_t down = downs.first; down < downs.end(); ++down) {
      const std::size_t line = down * height.stride + tap_line - height.padding;
      const std::size_t first = (tap * height.output() + down) * width.output() + acrosses.first;
      runs.push_back(
          {{first, acrosses.count}, (line * width.input + column) * window.channels + tap / area});
    }
  }
  return runs;
}

/// Convolves by matrix products, one image at a time so that its patches stay in the cache.
///
/// A tap is one weight's place in the kernel: a channel, a line and a column. The patches are a
/// [taps, output pixels] matrix of what each tap sees at each place of the window. A bias is the
/// weight of one more tap, which always sees 1. The filters are [taps, output channels].
class unfolded_convolution final : public convolution {
 public:
  explicit unfolded_convolution(const convolution_spec& spec)
      : window_(spec.window),
        units_(spec.output_channels),
        pixels_(window_.output_pixels()),
        image_taps_(window_.channels * window_.height.kernel * window_.width.kernel),
        taps_(image_taps_ + (spec.has_bias ? 1 : 0)),
        image_step_(window_.width.stride * window_.channels) {}

  void forward(std::span<const float> images, std::span<const float> weights,
               std::span<const float> bias, std::span<float> out) override {
    const std::span<float> filters = filters_from(weights);
    std::copy(bias.begin(), bias.end(), filters.last(bias.size()).begin());
    const std::size_t outputs = pixels_ * units_;
    share_images(out.size() / outputs, [&](range rows, std::vector<float>& patches) {
      for (std::size_t row = rows.first; row < rows.end(); ++row) {
        multiply(unfold(images, row, patches).transposed(), {filters.data(), taps_, units_},
                 out.subspan(row * outputs, outputs));
      }
    });
  }

  void input_gradient(std::span<const float> output_gradient, std::span<const float> weights,
                      std::span<float> out) override {
    const matrix filters{filters_from(weights).data(), image_taps_, units_};
    std::fill(out.begin(), out.end(), 0.0F);
    share_images(out.size() / window_.input_size(), [&](range rows, std::vector<float>& patches) {
      for (std::size_t row = rows.first; row < rows.end(); ++row) {
        multiply(filters, one_output(output_gradient, row).transposed(),
                 std::span{patches}.first(image_taps_ * pixels_));
        for (const patch_run& run : runs_) {
          float* const image = &out[row * window_.input_size() + run.first_in_image];
          for (std::size_t index = 0; index < run.in_patches.count; ++index)
            image[index * image_step_] += patches[run.in_patches.first + index];
        }
      }
    });
  }

  void parameter_gradients(std::span<const float> images, std::span<const float> output_gradient,
                           std::span<float> weight_gradient,
                           std::span<float> bias_gradient) override {
    // Each thread's sums stand at its first image, and are added in that order.
    std::vector<std::vector<float>> parts(images.size() / window_.input_size());
    share_images(parts.size(), [&](range rows, std::vector<float>& patches) {
      std::vector<float>& part = parts[rows.first];
      part.resize(taps_ * units_);
      for (std::size_t row = rows.first; row < rows.end(); ++row) {
        multiply(unfold(images, row, patches), one_output(output_gradient, row), part,
                 {row == rows.first ? product_mode::overwrite : product_mode::accumulate});
      }
    });
    const std::span<float> sums = parts.front();
    for (const std::vector<float>& part : std::span{parts}.subspan(1))
      std::transform(part.begin(), part.end(), sums.begin(), sums.begin(), std::plus{});
    transpose_each(sums.first(weight_gradient.size()), image_taps_, units_, weight_gradient);
    std::copy_n(sums.last(bias_gradient.size()).begin(), bias_gradient.size(),
                bias_gradient.begin());
  }

 private:
  matrix one_output(std::span<const float> outputs, std::size_t row) const {
    return {&outputs[row * pixels_ * units_], pixels_, units_};
  }

  std::span<float> filters_from(std::span<const float> weights) {
    const std::span<float> filters = filters_.room_for(taps_ * units_);
    transpose_each(weights, units_, image_taps_, filters.first(weights.size()));
    return filters;
  }

  /// Gives each thread a run of images, and room for one's patches. Threads that shared a product
  /// this small would mostly wait for each other, and oneDNN's do so without sleeping.
  template <class Work>
  void share_images(std::size_t count, const Work& work) {
    if (runs_.empty())
      runs_ = plan_runs(window_);
    const auto with_patches = [&](range rows) {
      if (rows.count == 0)
        return;
      // The runs leave out the padding and the bias's tap, so those are written only here.
      std::vector<float> patches(taps_ * pixels_, 1);
      std::fill_n(patches.begin(), image_taps_ * pixels_, 0);
      work(rows, patches);
    };
    share_among_threads(count, std::cref(with_patches));
  }

  matrix unfold(std::span<const float> images, std::size_t row, std::vector<float>& patches) const {
    for (const patch_run& run : runs_) {
      const float* const image = &images[row * window_.input_size() + run.first_in_image];
      float* const patch = &patches[run.in_patches.first];
      if (image_step_ == 1) {
        std::copy_n(image, run.in_patches.count, patch);
        continue;
      }
      for (std::size_t index = 0; index < run.in_patches.count; ++index)
        patch[index] = image[index * image_step_];
    }
    return {patches.data(), taps_, pixels_};
  }

  sliding_window window_;
  std::size_t units_;
  std::size_t pixels_;
  std::size_t image_taps_;
  std::size_t taps_;
  /// How far apart in the image the elements of a run lie.
  std::size_t image_step_;
  std::vector<patch_run> runs_;
  buffer<float> filters_;
};

}  // namespace

std::unique_ptr<convolution> make_unfolded_convolution(const convolution_spec& spec) {
  return std::make_unique<unfolded_convolution>(spec);
}

}  // namespace troupe::internal
