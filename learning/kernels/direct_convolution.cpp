#include <map>
#include <tuple>

#include "config/error.hpp"
#include "learning/kernels/convolution.hpp"
#include "learning/kernels/primitive.hpp"
#include "learning/kernels/rounding.hpp"

namespace troupe::internal {
namespace {

enum class direction { forward, to_input, to_parameters };

/// One direction for one number of rows.
struct convolution_pass {
  one_dnn::operation convolve;
  /// Between PyTorch's layout of the weights, or of their gradient, and the one `convolve` needs.
  one_dnn::operation reorder;
  std::size_t reordered_bytes = 0;
};

/// Runs oneDNN's convolution primitives.
class direct_convolution final : public convolution {
 public:
  explicit direct_convolution(const convolution_spec& spec) : spec_(spec) {}

  void multiply_in(precision factors) override { factors_ = factors; }

  void forward(std::span<const float> images, std::span<const float> weights,
               std::span<const float> bias, std::span<float> out) override {
    convolution_pass& pass = pass_for(direction::forward, out.size());
    pass.convolve.bind(DNNL_ARG_SRC, factor(images, narrow_images_));
    pass.convolve.bind(DNNL_ARG_WEIGHTS, reordered(pass, weights));
    if (spec_.has_bias)
      pass.convolve.bind(DNNL_ARG_BIAS, bias.data());
    pass.convolve.bind(DNNL_ARG_DST, out.data());
    pass.convolve.run(stream_, scratchpad_);
  }

  void input_gradient(std::span<const float> output_gradient, std::span<const float> weights,
                      std::span<float> out) override {
    convolution_pass& pass = pass_for(direction::to_input, output_gradient.size());
    pass.convolve.bind(DNNL_ARG_DIFF_DST, factor(output_gradient, narrow_gradient_));
    pass.convolve.bind(DNNL_ARG_WEIGHTS, reordered(pass, weights));
    pass.convolve.bind(DNNL_ARG_DIFF_SRC, out.data());
    pass.convolve.run(stream_, scratchpad_);
  }

  void parameter_gradients(std::span<const float> images, std::span<const float> output_gradient,
                           std::span<float> weight_gradient,
                           std::span<float> bias_gradient) override {
    convolution_pass& pass = pass_for(direction::to_parameters, output_gradient.size());
    std::byte* const gradient = reordered_.room_for(pass.reordered_bytes).data();
    pass.convolve.bind(DNNL_ARG_SRC, factor(images, narrow_images_));
    pass.convolve.bind(DNNL_ARG_DIFF_DST, factor(output_gradient, narrow_gradient_));
    pass.convolve.bind(DNNL_ARG_DIFF_WEIGHTS, gradient);
    if (spec_.has_bias)
      pass.convolve.bind(DNNL_ARG_DIFF_BIAS, bias_gradient.data());
    pass.convolve.run(stream_, scratchpad_);
    pass.reorder.bind(DNNL_ARG_FROM, gradient);
    pass.reorder.bind(DNNL_ARG_TO, weight_gradient.data());
    pass.reorder.run(stream_, scratchpad_);
  }

 private:
  /// A job has a few row counts: full and last batches, in training and in evaluation.
  static constexpr std::size_t most_passes = 24;

  const void* factor(std::span<const float> values, buffer<troupe::bfloat16>& room) const {
    return factors_ == precision::float32 ? static_cast<const void*>(values.data())
                                          : narrowed(values, room);
  }

  const std::byte* reordered(convolution_pass& pass, std::span<const float> weights) {
    std::byte* const result = reordered_.room_for(pass.reordered_bytes).data();
    pass.reorder.bind(DNNL_ARG_FROM, weights.data());
    pass.reorder.bind(DNNL_ARG_TO, result);
    pass.reorder.run(stream_, scratchpad_);
    return result;
  }

  convolution_pass& pass_for(direction way, std::size_t output_size) {
    const std::size_t rows = output_size / (spec_.window.output_pixels() * spec_.output_channels);
    if (const auto found = passes_.find({way, rows, factors_}); found != passes_.end())
      return found->second;
    if (passes_.size() == most_passes)
      passes_.clear();
    try {
      return passes_.emplace(std::tuple{way, rows, factors_}, make_pass(way, rows)).first->second;
    } catch (const dnnl::error& refusal) {
      one_dnn::throw_if_out_of_memory(refusal);
      throw failure("oneDNN cannot convolve {} images of shape [{}, {}, {}]: {}", rows,
                    spec_.window.channels, spec_.window.height.input, spec_.window.width.input,
                    refusal.what());
    }
  }

  convolution_pass make_pass(direction way, std::size_t rows) {
    if (!engine_) {
      engine_ = dnnl::engine(dnnl::engine::kind::cpu, 0);
      stream_ = dnnl::stream(engine_);
    }
    const one_dnn::operation convolve(describe(way, rows));
    const bool writes = way == direction::to_parameters;
    const auto preferred = convolve.layout_of(writes ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS);
    const auto plain = weights_in(precision::float32, one_dnn::layout::oihw);
    const dnnl::reorder::primitive_desc reorder(engine_, writes ? preferred : plain, engine_,
                                                writes ? plain : preferred,
                                                one_dnn::own_scratchpad());
    return {convolve, one_dnn::operation(reorder), preferred.get_size()};
  }

  dnnl::memory::desc weights_in(precision type, one_dnn::layout order) const {
    const sliding_window& window = spec_.window;
    return one_dnn::tensor(type, order, spec_.output_channels, window.channels,
                           window.height.kernel, window.width.kernel);
  }

  dnnl::primitive_desc describe(direction way, std::size_t rows) const {
    const window_axis& height = spec_.window.height;
    const window_axis& width = spec_.window.width;
    // Whatever is written is float32.
    const auto unless = [&](direction writer) {
      return way == writer ? precision::float32 : factors_;
    };
    const auto in = one_dnn::tensor(unless(direction::to_input), one_dnn::layout::nhwc, rows,
                                    spec_.window.channels, height.input, width.input);
    const auto out = one_dnn::tensor(unless(direction::forward), one_dnn::layout::nhwc, rows,
                                     spec_.output_channels, height.output(), width.output());
    const auto weights = weights_in(unless(direction::to_parameters), one_dnn::layout::any);
    const auto bias = spec_.has_bias ? one_dnn::tensor(precision::float32, one_dnn::layout::a,
                                                       spec_.output_channels)
                                     : dnnl::memory::desc();
    const auto strides = one_dnn::dimensions(height.stride, width.stride);
    const auto padding = one_dnn::dimensions(height.padding, width.padding);
    const auto direct = dnnl::algorithm::convolution_direct;

    if (way == direction::forward) {
      return dnnl::convolution_forward::primitive_desc(
          {dnnl::prop_kind::forward_training, direct, in, weights, bias, out, strides, padding,
           padding},
          one_dnn::own_scratchpad(), engine_);
    }
    const dnnl::primitive_desc forward_pass = describe(direction::forward, rows);
    const dnnl::convolution_forward::primitive_desc ahead(forward_pass.get());
    if (way == direction::to_input) {
      return dnnl::convolution_backward_data::primitive_desc(
          {direct, in, weights, out, strides, padding, padding}, one_dnn::own_scratchpad(), engine_,
          ahead);
    }
    return dnnl::convolution_backward_weights::primitive_desc(
        {direct, in, weights, bias, out, strides, padding, padding}, one_dnn::own_scratchpad(),
        engine_, ahead);
  }

  convolution_spec spec_;
  precision factors_ = precision::float32;
  dnnl::engine engine_;
  dnnl::stream stream_;
  std::map<std::tuple<direction, std::size_t, precision>, convolution_pass> passes_;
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
