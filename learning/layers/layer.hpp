#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "config/precision.hpp"
#include "learning/base/random.hpp"
#include "learning/base/shape.hpp"
#include "learning/data/batch.hpp"
#include "learning/kernels/table_rows.hpp"

namespace troupe::internal {

/// The most values in one row of a layer's output, and in one parameter.
constexpr std::int64_t most_row_values = std::int64_t{1} << 28;
constexpr std::int64_t most_parameter_values = std::int64_t{1} << 32;

/// How a parameter's first values are drawn.
struct initialiser {
  /// Uniform within ± this of the centre, or normal with this deviation. With 0, a constant.
  float spread = 0;
  float centre = 0;
  bool is_normal = false;
};

/// A trainable tensor, as its layer declares it.
struct layer_parameter {
  /// Such as `weight`.
  std::string name;
  shape dimensions;
  /// Unless the job says otherwise, initial values are uniform within ± this of the centre.
  float initial_bound = 0;
  float initial_centre = 0;
  /// Set for a running statistic, which no optimizer touches: a step moves it this share of the way
  /// to its "gradient". The Worker whose rows come first writes that, and the others write zeros.
  std::optional<float> averaging;
};

/// A sparse table, with a row for each key of its layer's first input.
struct layer_table {
  std::size_t dim = 1;
  /// First values are normal with this deviation, or 0.
  float initial_deviation = 0;
};

/// Which values a layer can give, whatever its input.
enum class output_range : std::uint8_t { any, not_negative, bounded };

/// What a layer does with the columns of its inputs, or with their fields. That decides whether a
/// continued run can add, drop and reorder features beneath it.
enum class column_use : std::uint8_t {
  mixes,            ///< Nothing is known, so they must stay as they are.
  arranges,         ///< It passes them on side by side, or each field's table rows.
  each,             ///< Each feature's values come from its own alone, by one rule for all.
  normalises_each,  ///< Likewise, but its tensors have an element for each channel.
  normalises_all,   ///< Its tensors have an element for each column, and each affects all others.
  weighs,           ///< Its first tensor has a column for each, and any other is a bias.
  adds,             ///< It adds its inputs, column by column.
  sums,             ///< Their order does not matter, and nor does a field of zeros.
  averages,         ///< Their order does not matter, but their count does.
};

/// What a net has to know about a layer.
struct layer_traits {
  /// The shape of one row of its output.
  shape output;
  std::vector<layer_parameter> parameters;
  /// Whether its output may be the same memory as its first input, and likewise their gradients.
  /// A value must then come out finite exactly if it went in finite.
  bool works_in_place = false;
  /// Whether `backward` reads the output, which the next layer must then leave alone.
  bool needs_output = false;
  std::optional<layer_table> table;
  /// Whether each output depends on the same element of the inputs alone, whatever its place, so
  /// that the layer can be made for any part of a row.
  bool is_elementwise = false;
  /// Whether it gives max(x, 0), which a next layer that `can_rectify` may do in its place.
  bool is_rectifier = false;
  /// How many sums over the whole batch it needs before a training `forward`, and before
  /// `backward`.
  std::size_t forward_sums = 0;
  std::size_t backward_sums = 0;
  /// Whether it can do the work of a `relu` before it, which saves two passes over its input.
  bool can_rectify = false;
  output_range range = output_range::any;
  column_use columns = column_use::mixes;
  /// With `column_use::each`: whether 0 gives 0.
  bool keeps_zero = false;
  /// Whether it gives input × weightᵀ, perhaps plus a bias, and can work with `weight_runs`.
  bool has_factors = false;
  /// About how many values it keeps for each row beside its output, if they are many.
  std::size_t working_values = 0;
};

/// The memory of one layer in one pass. Rows lie one after another. A row of shape
/// [channels, height, width] is stored channels-last, and any other in row-major order.
struct layer_pass {
  /// At least 1.
  std::size_t rows = 0;
  std::vector<std::span<const float>> inputs;
  /// The layer's parameters, one after another.
  std::span<const float> values;
  std::span<float> output;

  /// These three are for `backward` only.
  std::span<const float> output_gradient;
  /// One for each input. It is empty where nothing needs it.
  std::vector<std::span<float>> input_gradients;
  /// Laid out as `values`.
  std::span<float> gradients;

  /// For a layer with a table, in both directions: its input, and the table's rows for that.
  const key_rows* keys = nullptr;
  table_pass table;

  bool training = false;
  /// What its products round their factors to.
  precision factors = precision::float32;
  /// Whether it is to do the work of the `relu` before it.
  bool rectifies = false;
  /// Where these rows begin within the whole batch, and their weights.
  std::size_t first_row = 0;
  std::span<const float> row_weights;
  /// For this layer and this step, the same on every Worker.
  random_stream random{0, ""};
  /// The totals over all Workers of what `sum_forward` and `sum_backward` gave.
  std::span<const double> forward_sums;
  std::span<const double> backward_sums;

  /// Set if Servers compute its gradient: its weight, in runs of whole rows. `values` then holds
  /// only its bias, and `backward` fills `gradients` by `write_factors`.
  std::span<const std::span<const float>> weight_runs;
};

/// One worker's instance of a layer. Making one checks its options and the shapes of its inputs,
/// but allocates no tensor and starts no thread. Heavy loops belong in `learning/kernels`.
class layer {
 public:
  virtual ~layer() = default;

  virtual layer_traits traits() const = 0;

  /// Overwrites `output`.
  virtual void forward(const layer_pass& pass) = 0;

  /// Follows `forward` on the same rows. Overwrites `gradients`, `input_gradients` and the
  /// table's gradients, which a frozen table lacks. It is not called if all of them are empty.
  virtual void backward(const layer_pass& pass) = 0;

  /// These come before the two, if the traits ask for sums, and overwrite `out` with these rows'.
  virtual void sum_forward(const layer_pass& /*pass*/, std::span<double> /*out*/) {}
  virtual void sum_backward(const layer_pass& /*pass*/, std::span<double> /*out*/) {}
};

/// A layer or source that a layer reads.
struct layer_input {
  std::string name;
  shape row_shape;
  source_kind kind = source_kind::values;
  /// For keys: what a layer's `dim` defaults to, if its features or a table that it shares say.
  std::optional<std::int64_t> dim;
};

/// Reads a layer's own options, and makes it. `inputs` is never empty.
using layer_maker = std::unique_ptr<layer>(section& options, std::span<const layer_input> inputs);

/// A value of a layer's `type` key. A layer's file defines a function that returns this, and
/// `registry.cpp` lists that function.
struct layer_type {
  std::string_view name;
  std::string_view description;
  /// `make` must read each of them that has a default, so that a stored model holds them all.
  option_list options;
  std::function<layer_maker> make;
  /// The `parameters_option` that names its dense tensors, if it has any.
  const object_option* parameters = nullptr;
  /// The option that counts its output's features, if a part of each tensor gives a part of those.
  /// Such a layer can be partitioned by features.
  const integer_option* features = nullptr;
  /// Keys that only say how its table is trained, and do not change what a trained model computes.
  /// They are stored only where they differ from their defaults.
  option_list training_options;
  /// Whether it may be given a source of keys.
  bool reads_keys = false;
  /// The option for the values in its table's rows, if a feature's own `dim` concerns it.
  const integer_option* dim = nullptr;
  /// Whether it gives its table's rows as they are. It then shares them by a feature's `keys_of`,
  /// and can have tables of several widths.
  bool embeds = false;
};

/// The key that a layer's `parameters` object has for one of its tensors.
constexpr deferred_option tensor_option(std::string_view name, std::string_view description) {
  return shared_as("parameter", deferred_option{name, description, optional_key});
}

constexpr object_option parameters_option(
    const option_list& tensors,
    std::string_view description = "Settings for each of its tensors.") {
  return {"parameters", description, tensors, optional_key};
}

inline constexpr auto weight_tensor = tensor_option("weight", "The weights.");
inline constexpr auto bias_tensor = tensor_option("bias", "The bias.");
inline constexpr auto weight_and_bias_option =
    shared_as("weight_and_bias",
              parameters_option({weight_tensor, bias_tensor}, "Settings for weight and bias."));
inline constexpr boolean_option has_bias_option{"bias", "Whether it adds a bias.", true};

std::span<const layer_type> built_in_layers();

/// Those, and the ones that the program has registered.
std::vector<layer_type> layer_types();

/// Adds a `type` for jobs and models in this process. Any thread may call it. A taken name is
/// `bad_input`.
void register_layer_type(std::string name, std::function<layer_maker> make);

/// The input of a layer that takes exactly one.
const layer_input& only_input(const section& options, std::span<const layer_input> inputs);

/// A `weight` whose first dimension counts the outputs, and perhaps a `bias`, both starting
/// within ±1/sqrt(fan-in).
std::vector<layer_parameter> weight_and_bias(const shape& weight, bool has_bias);

}  // namespace troupe::internal
