#include <dnnl.hpp>
#include <map>
#include <unordered_map>

#include "config/error.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/convolution.hpp"

namespace troupe::internal {
namespace {

using layout = dnnl::memory::format_tag;

template <class... Sizes>
dnnl::memory::dims dimensions(Sizes... sizes) {
  return {static_cast<dnnl::memory::dim>(sizes)...};
}

template <class... Sizes>
dnnl::memory::desc tensor(layout order, Sizes... sizes) {
  return {dimensions(sizes...), dnnl::memory::data_type::f32, order};
}

/// oneDNN's own scratchpads belong to the thread that made the primitive, and ours change threads.
dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// A primitive and its arguments, which are pointed at the caller's memory for each run.
class operation {
 public:
  explicit operation(const dnnl::primitive_desc_base& description)
      : description_(description), primitive_(description.get()) {}

  dnnl::memory::desc layout_of(int argument) const {
    return description_.query_md(dnnl::query::exec_arg_md, argument);
  }

  void bind(int argument, const void* data) {
    dnnl::memory& memory = arguments_[argument];
    if (!memory)
      memory = dnnl::memory(layout_of(argument), description_.get_engine(), DNNL_MEMORY_NONE);
    // oneDNN has one memory type for what it reads and what it writes.
    memory.set_data_handle(const_cast<void*>(data));
  }

  void run(dnnl::stream& stream, buffer<std::byte>& scratchpad) {
    bind(DNNL_ARG_SCRATCHPAD,
         scratchpad.room_for(layout_of(DNNL_ARG_SCRATCHPAD).get_size()).data());
    primitive_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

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

  void forward(std::span<const float> images, std::span<const float> weights,
               std::span<const float> bias, std::span<float> out) override {
    stage& work = stage_for(direction::forward, out.size());
    work.convolve.bind(DNNL_ARG_SRC, images.data());
    work.convolve.bind(DNNL_ARG_WEIGHTS, reordered(work, weights));
    if (spec_.has_bias)
      work.convolve.bind(DNNL_ARG_BIAS, bias.data());
    work.convolve.bind(DNNL_ARG_DST, out.data());
    work.convolve.run(stream_, scratchpad_);
  }

  void input_gradient(std::span<const float> output_gradient, std::span<const float> weights,
                      std::span<float> out) override {
    stage& work = stage_for(direction::to_input, output_gradient.size());
    work.convolve.bind(DNNL_ARG_DIFF_DST, output_gradient.data());
    work.convolve.bind(DNNL_ARG_WEIGHTS, reordered(work, weights));
    work.convolve.bind(DNNL_ARG_DIFF_SRC, out.data());
    work.convolve.run(stream_, scratchpad_);
  }

  void parameter_gradients(std::span<const float> images, std::span<const float> output_gradient,
                           std::span<float> weight_gradient,
                           std::span<float> bias_gradient) override {
    stage& work = stage_for(direction::to_parameters, output_gradient.size());
    std::byte* const gradient = reordered_.room_for(work.reordered_bytes).data();
    work.convolve.bind(DNNL_ARG_SRC, images.data());
    work.convolve.bind(DNNL_ARG_DIFF_DST, output_gradient.data());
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

  const std::byte* reordered(stage& work, std::span<const float> weights) {
    std::byte* const result = reordered_.room_for(work.reordered_bytes).data();
    work.reorder.bind(DNNL_ARG_FROM, weights.data());
    work.reorder.bind(DNNL_ARG_TO, result);
    work.reorder.run(stream_, scratchpad_);
    return result;
  }

  stage& stage_for(direction way, std::size_t output_size) {
    const std::size_t rows = output_size / (spec_.window.output_pixels() * spec_.output_channels);
    if (const auto found = stages_.find({way, rows}); found != stages_.end())
      return found->second;
    if (stages_.size() == most_stages)
      stages_.clear();
    try {
      return stages_.emplace(std::pair{way, rows}, make_stage(way, rows)).first->second;
    } catch (const dnnl::error& refusal) {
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
    const auto plain = weights_in(layout::oihw);
    const dnnl::reorder::primitive_desc reorder(engine_, writes ? liked : plain, engine_,
                                                writes ? plain : liked, own_scratchpad());
    return {convolve, operation(reorder), liked.get_size()};
  }

  dnnl::memory::desc weights_in(layout order) const {
    const sliding_window& window = spec_.window;
    return tensor(order, spec_.output_channels, window.channels, window.height.kernel,
                  window.width.kernel);
  }

  dnnl::primitive_desc describe(direction way, std::size_t rows) const {
    const window_axis& height = spec_.window.height;
    const window_axis& width = spec_.window.width;
    const auto in = tensor(layout::nhwc, rows, spec_.window.channels, height.input, width.input);
    const auto out =
        tensor(layout::nhwc, rows, spec_.output_channels, height.output(), width.output());
    const auto weights = weights_in(layout::any);
    const auto bias =
        spec_.has_bias ? tensor(layout::a, spec_.output_channels) : dnnl::memory::desc();
    const auto strides = dimensions(height.stride, width.stride);
    const auto padding = dimensions(height.padding, width.padding);
    const auto direct = dnnl::algorithm::convolution_direct;

    dnnl::convolution_forward::primitive_desc ahead({dnnl::prop_kind::forward_training, direct, in,
                                                     weights, bias, out, strides, padding, padding},
                                                    own_scratchpad(), engine_);
    if (way == direction::to_input) {
      return dnnl::convolution_backward_data::primitive_desc(
          {direct, in, weights, out, strides, padding, padding}, own_scratchpad(), engine_, ahead);
    }
    if (way == direction::to_parameters) {
      return dnnl::convolution_backward_weights::primitive_desc(
          {direct, in, weights, bias, out, strides, padding, padding}, own_scratchpad(), engine_,
          ahead);
    }
    return ahead;
  }

  convolution_spec spec_;
  dnnl::engine engine_;
  dnnl::stream stream_;
  std::map<std::pair<direction, std::size_t>, stage> stages_;
  buffer<std::byte> reordered_;
  buffer<std::byte> scratchpad_;
};

}  // namespace

std::unique_ptr<convolution> make_direct_convolution(const convolution_spec& spec) {
  return std::make_unique<direct_convolution>(spec);
}

}  // namespace troupe::internal
