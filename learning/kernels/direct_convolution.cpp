#include <map>
#include <tuple>

#include "config/error.hpp"
#include "learning/kernels/convolution.hpp"
#include "learning/kernels/primitive.hpp"
#include "learning/kernels/rounding.hpp"

namespace troupe::internal {
namespace {

using one_dnn::dimensions;
using one_dnn::layout;
using one_dnn::operation;
using one_dnn::own_scratchpad;
using one_dnn::tensor;

enum class direction { forward, to_input, to_parameters };

/// One direction for one number of rows.
struct stage {
  operation convolve;
  /// Between PyTorch's layout of the weights, or of their gradient, and the one `convolve` likes.
  operation reorder;
  std::size_t reordered_bytes = 0;
};

/// Runs oneDNN's convolution primitives.
class direct_convolution final : public convolution {
 public:
  explicit direct_convolution(const convolution_spec& spec) : spec_(spec) {}

  void multiply_in(precision factors) override { factors_ = factors; }

  void forward(std::span<const float> images, std::span<const float> weights,
               std::span<const float> bias, std::span<float> out) override {
    stage& work = stage_for(direction::forward, out.size());
    work.convolve.bind(DNNL_ARG_SRC, factor(images, narrow_images_));
    work.convolve.bind(DNNL_ARG_WEIGHTS, reordered(work, weights));
    if (spec_.has_bias)
      work.convolve.bind(DNNL_ARG_BIAS, bias.data());
    work.convolve.bind(DNNL_ARG_DST, out.data());
    work.convolve.run(stream_, scratchpad_);
  }

  void input_gradient(std::span<const float> output_gradient, std::span<const float> weights,
                      std::span<float> out) override {
    stage& work = stage_for(direction::to_input, output_gradient.size());
    work.convolve.bind(DNNL_ARG_DIFF_DST, factor(output_gradient, narrow_gradient_));
    work.convolve.bind(DNNL_ARG_WEIGHTS, reordered(work, weights));
    work.convolve.bind(DNNL_ARG_DIFF_SRC, out.data());
    work.convolve.run(stream_, scratchpad_);
  }

  void parameter_gradients(std::span<const float> images, std::span<const float> output_gradient,
                           std::span<float> weight_gradient,
                           std::span<float> bias_gradient) override {
    stage& work = stage_for(direction::to_parameters, output_gradient.size());
    std::byte* const gradient = reordered_.room_for(work.reordered_bytes).data();
    work.convolve.bind(DNNL_ARG_SRC, factor(images, narrow_images_));
    work.convolve.bind(DNNL_ARG_DIFF_DST, factor(output_gradient, narrow_gradient_));
    work.convolve.bind(DNNL_ARG_DIFF_WEIGHTS, gradient);
    if (spec_.has_bias)
      work.convolve.bind(DNNL_ARG_DIFF_BIAS, bias_gradient.data());
    work.convolve.run(stream_, scratchpad_);
    work.reorder.bind(DNNL_ARG_FROM, gradient);
    work.reorder.bind(DNNL_ARG_TO, weight_gradient.data());
    work.reorder.run(stream_, scratchpad_);
  }

 private:
  /// A job has a few row counts: full and last batches, in training and in evaluation.
  static constexpr std::size_t most_stages = 24;

  const void* factor(std::span<const float> values, buffer<troupe::bfloat16>& room) const {
    return factors_ == precision::float32 ? static_cast<const void*>(values.data())
                                          : narrowed(values, room);
  }

  const std::byte* reordered(stage& work, std::span<const float> weights) {
    std::byte* const result = reordered_.room_for(work.reordered_bytes).data();
    work.reorder.bind(DNNL_ARG_FROM, weights.data());
    work.reorder.bind(DNNL_ARG_TO, result);
    work.reorder.run(stream_, scratchpad_);
    return result;
  }

  stage& stage_for(direction way, std::size_t output_size) {
    const std::size_t rows = output_size / (spec_.window.output_pixels() * spec_.output_channels);
    if (const auto found = stages_.find({way, rows, factors_}); found != stages_.end())
      return found->second;
    if (stages_.size() == most_stages)
      stages_.clear();
    try {
      return stages_.emplace(std::tuple{way, rows, factors_}, make_stage(way, rows)).first->second;
    } catch (const dnnl::error& refusal) {
      one_dnn::throw_if_out_of_memory(refusal);
      throw failure("oneDNN cannot convolve {} images of shape [{}, {}, {}]: {}", rows,
                    spec_.window.channels, spec_.window.height.input, spec_.window.width.input,
                    refusal.what());
    }
  }

  stage make_stage(direction way, std::size_t rows) {
    if (!engine_) {
      engine_ = dnnl::engine(dnnl::engine::kind::cpu, 0);
      stream_ = dnnl::stream(engine_);
    }
    const operation convolve(describe(way, rows));
    const bool writes = way == direction::to_parameters;
    const auto liked = convolve.layout_of(writes ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS);
    const auto plain = weights_in(precision::float32, layout::oihw);
    const dnnl::reorder::primitive_desc reorder(engine_, writes ? liked : plain, engine_,
                                                writes ? plain : liked, own_scratchpad());
    return {convolve, operation(reorder), liked.get_size()};
  }

  dnnl::memory::desc weights_in(precision type, layout order) const {
    const sliding_window& window = spec_.window;
    return tensor(type, order, spec_.output_channels, window.channels, window.height.kernel,
                  window.width.kernel);
  }

  dnnl::primitive_desc describe(direction way, std::size_t rows) const {
    const window_axis& height = spec_.window.height;
    const window_axis& width = spec_.window.width;
    // Whatever is written is float32.
    const auto unless = [&](direction writer) {
      return way == writer ? precision::float32 : factors_;
    };
    const auto in = tensor(unless(direction::to_input), layout::nhwc, rows, spec_.window.channels,
                           height.input, width.input);
    const auto out = tensor(unless(direction::forward), layout::nhwc, rows, spec_.output_channels,
                            height.output(), width.output());
    const auto weights = weights_in(unless(direction::to_parameters), layout::any);
    const auto bias = spec_.has_bias ? tensor(precision::float32, layout::a, spec_.output_channels)
                                     : dnnl::memory::desc();
    const auto strides = dimensions(height.stride, width.stride);
    const auto padding = dimensions(height.padding, width.padding);
    const auto direct = dnnl::algorithm::convolution_direct;

    if (way == direction::forward) {
      return dnnl::convolution_forward::primitive_desc(
          {dnnl::prop_kind::forward_training, direct, in, weights, bias, out, strides, padding,
           padding},
          own_scratchpad(), engine_);
    }
    const dnnl::primitive_desc forward_pass = describe(direction::forward, rows);
    const dnnl::convolution_forward::primitive_desc ahead(forward_pass.get());
    if (way == direction::to_input) {
      return dnnl::convolution_backward_data::primitive_desc(
          {direct, in, weights, out, strides, padding, padding}, own_scratchpad(), engine_, ahead);
    }
    return dnnl::convolution_backward_weights::primitive_desc(
        {direct, in, weights, bias, out, strides, padding, padding}, own_scratchpad(), engine_,
        ahead);
  }

  convolution_spec spec_;
  precision factors_ = precision::float32;
  dnnl::engine engine_;
  dnnl::stream stream_;
  std::map<std::tuple<direction, std::size_t, precision>, stage> stages_;
  buffer<std::byte> reordered_;
  buffer<std::byte> scratchpad_;
  buffer<troupe::bfloat16> narrow_images_;
  buffer<troupe::bfloat16> narrow_gradient_;
};

}  // namespace

std::unique_ptr<convolution> make_direct_convolution(const convolution_spec& spec) {
  return std::make_unique<direct_convolution>(spec);
}

}  // namespace troupe::internal
