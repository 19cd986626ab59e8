#include <algorithm>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/convolution.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/kernels/winograd_tiles.hpp"

namespace troupe::internal {
namespace {

using winograd::planes;
using winograd::tiling;

/// One kernel thread's memory.
struct thread_scratch {
  buffer<float> patches;
  buffer<float> products;
  buffer<float> pixel;
  /// The gradient of the filters' planes, and then that of the bias.
  buffer<float> sums;
};

/// Several times a layer's weights. Nothing in it outlives a call, so layers share it.
struct winograd_scratch {
  buffer<float> spare;
  buffer<float> taps;
  buffer<float> filters;
  std::vector<thread_scratch> by_thread;
};

winograd_scratch& callers_scratch() {
  static thread_local winograd_scratch own;
  return own;
}

/// A 3×3 convolution of stride 1. Each thread takes a run of tiles, a block at a time, so that the
/// planes stay in its cache from one transform to the other.
class winograd_convolution final : public convolution {
 public:
  explicit winograd_convolution(const convolution_spec& spec)
      : shape_{spec.window.height.input,  spec.window.width.input, spec.window.height.padding,
               spec.window.width.padding, spec.window.channels,    spec.output_channels},
        pairs_(shape_.inputs * shape_.outputs),
        // An odd count keeps the planes out of each other's sets in the cache.
        block_(std::max<std::size_t>(block_values / planes / (shape_.inputs + shape_.outputs), 64) |
               1U) {}

  void forward(std::span<const float> images, std::span<const float> weights,
               std::span<const float> bias, std::span<float> out) override {
    winograd_scratch& scratch = callers_scratch();
    const std::span<float> by_input = scratch.spare.room_for(weights.size());
    transpose_each(weights, shape_.outputs, shape_.inputs * 9, by_input);
    const std::span<float> taps = scratch.taps.room_for(weights.size());
    for (std::size_t row = 0; row < shape_.inputs * 9; ++row)
      copy(by_input.subspan(row * shape_.outputs, shape_.outputs), taps_of(taps, row));
    winograd::transform_filters(taps, false, scratch.filters.room_for(planes * pairs_).data());
    convolve(shape_, images, bias, out);
  }

  void input_gradient(std::span<const float> output_gradient, std::span<const float> weights,
                      std::span<float> out) override {
    winograd_scratch& scratch = callers_scratch();
    const std::span<float> taps = scratch.taps.room_for(weights.size());
    transpose_each(weights, pairs_, 9, taps);
    winograd::transform_filters(taps, true, scratch.filters.room_for(planes * pairs_).data());
    convolve(shape_.reversed(), output_gradient, {}, out);
  }

  void parameter_gradients(std::span<const float> images, std::span<const float> output_gradient,
                           std::span<float> weight_gradient,
                           std::span<float> bias_gradient) override {
    const std::size_t threads =
        for_each_block(shape_, images, [&](thread_scratch& own, range tiles, bool is_first) {
          const std::span<float> tile_gradients =
              own.products.room_for(planes * tiles.count * shape_.outputs);
          winograd::spread_tiles(shape_, output_gradient.data(), tiles, zeros_.data(),
                                 tile_gradients.data());
          const std::span<float> sums = own.sums.room_for(planes * pairs_ + shape_.outputs);
          if (is_first)
            std::fill(sums.begin(), sums.end(), 0.0F);
          multiply(patches_of(shape_, images, own, tiles).transposed(),
                   {tile_gradients.data(), tiles.count, shape_.outputs}, sums,
                   {.mode = product_mode::accumulate, .count = planes});
          const std::size_t plane = tiles.count * shape_.outputs;
          const std::span<float> pixel = own.pixel.room_for(shape_.outputs);
          sum_rows(tile_gradients.subspan(winograd::plane_of_sums * plane, plane), pixel);
          add(sums.last(shape_.outputs), pixel, sums.last(shape_.outputs));
        });
    winograd_scratch& scratch = callers_scratch();
    const std::span<float> sums =
        scratch.by_thread.front().sums.room_for(planes * pairs_ + shape_.outputs);
    for (std::size_t thread = 1; thread < threads; ++thread)
      add(sums, scratch.by_thread[thread].sums.room_for(sums.size()), sums);
    copy(sums.last(bias_gradient.size()), bias_gradient);

    const std::span<float> taps = scratch.taps.room_for(weight_gradient.size());
    winograd::restore_filters(sums.data(), taps);
    const std::span<float> by_input = scratch.spare.room_for(weight_gradient.size());
    for (std::size_t row = 0; row < shape_.inputs * 9; ++row)
      copy(taps_of(taps, row), by_input.subspan(row * shape_.outputs, shape_.outputs));
    transpose_each(by_input, shape_.inputs * 9, shape_.outputs, weight_gradient);
  }

 private:
  static constexpr std::size_t block_values = std::size_t{96} << 10U;

  /// Where a row of [inputs × 9, outputs] lies among taps that are [9, inputs, outputs].
  std::span<float> taps_of(std::span<float> taps, std::size_t row) const {
    return taps.subspan(row % 9 * pairs_ + row / 9 * shape_.outputs, shape_.outputs);
  }

  /// Returns how many threads had any.
  template <class Work>
  std::size_t for_each_block(const tiling& shape, std::span<const float> images, Work work) {
    const std::size_t tiles =
        images.size() / (shape.height * shape.width * shape.inputs) * shape.tiles_an_image();
    const std::size_t threads = std::min(kernel_threads(), tiles);
    winograd_scratch& scratch = callers_scratch();
    scratch.by_thread.resize(std::max(scratch.by_thread.size(), threads));
    zeros_.resize(std::max(shape.inputs, shape.outputs));
    const auto run = [&](range own) {
      for (std::size_t thread = own.first; thread < own.end(); ++thread) {
        const range part = even_part(tiles, threads, thread);
        for (std::size_t first = part.first; first < part.end(); first += block_)
          work(scratch.by_thread[thread], range{first, std::min(block_, part.end() - first)},
               first == part.first);
      }
    };
    share_among_threads(threads, std::cref(run));
    return threads;
  }

  matrix patches_of(const tiling& shape, std::span<const float> images, thread_scratch& own,
                    range tiles) const {
    float* const patches = own.patches.room_for(planes * tiles.count * shape.inputs).data();
    winograd::transform_patches(shape, images.data(), tiles, zeros_.data(), patches);
    return {patches, tiles.count, shape.inputs};
  }

  void convolve(const tiling& shape, std::span<const float> images, std::span<const float> bias,
                std::span<float> out) {
    const matrix filters{callers_scratch().filters.room_for(planes * pairs_).data(), shape.inputs,
                         shape.outputs};
    for_each_block(shape, images, [&](thread_scratch& own, range tiles, bool /*is_first*/) {
      const std::span<float> products = own.products.room_for(planes * tiles.count * shape.outputs);
      multiply(patches_of(shape, images, own, tiles), filters, products, {.count = planes});
      winograd::gather_tiles(shape, products.data(), tiles,
                             bias.empty() ? zeros_.data() : bias.data(),
                             own.pixel.room_for(shape.outputs).data(), out.data());
    });
  }

  const tiling shape_;
  /// Of an input and an output channel.
  const std::size_t pairs_;
  const std::size_t block_;
  std::vector<float> zeros_;
};

}  // namespace

std::unique_ptr<convolution> make_winograd_convolution(const convolution_spec& spec) {
  return std::make_unique<winograd_convolution>(spec);
}

}  // namespace troupe::internal
