#include "learning/net/graph/initialisers.hpp"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "config/part.hpp"
#include "learning/base/choose_type.hpp"

namespace troupe::internal {
namespace {

namespace init_keys {
constexpr bounds<double> any{-largest_setting, largest_setting};
constexpr bounds<double> not_negative{0, largest_setting};
constexpr number_option value{"value", "The value.", any, 0};
constexpr number_option low{"low", "The least.", any, 0};
constexpr number_option high{"high", "The greatest.", any, 1};
constexpr number_option mean{"mean", "Their mean.", any, 0};
constexpr number_option deviation{"std", "Their deviation.", not_negative, 1};
constexpr number_option xavier_gain{"gain", "Multiplies the deviation.", not_negative, 1};
constexpr auto kaiming_gain = with_default(xavier_gain, std::numbers::sqrt2);
constexpr choice_option mode{"mode", "Which fan counts.", {"fan_in", "fan_out"}, "fan_in"};
}  // namespace init_keys

/// As in `initialiser`, before it is rounded.
struct distribution {
  double spread = 0;
  double centre = 0;
};

struct fans {
  double in = 0;
  double out = 0;
};

fans fans_of(const section& options, const layer_parameter& tensor) {
  const shape& dimensions = tensor.dimensions;
  if (dimensions.size() < 2) {
    throw options.refuse(
        "", fmt::format("{} has shape {}, and so no fan-in; use constant, uniform or normal",
                        tensor.name, format_shape(dimensions)));
  }
  double window = 1;
  for (std::size_t axis = 2; axis < dimensions.size(); ++axis)
    window *= static_cast<double>(dimensions[axis]);
  return {window * static_cast<double>(dimensions[1]), window * static_cast<double>(dimensions[0])};
}

/// With a deviation of gain / sqrt(fan). Uniform values within ±s have a variance of s² / 3.
distribution scaled_by_fan(double gain, double fan, bool is_normal) {
  return {gain * std::sqrt((is_normal ? 1 : 3) / fan)};
}

distribution read_constant(section& options, const layer_parameter& /*tensor*/,
                           bool /*is_normal*/) {
  return {0, init_keys::value.read(options)};
}

distribution read_uniform(section& options, const layer_parameter& /*tensor*/, bool /*is_normal*/) {
  const double low = init_keys::low.read(options);
  const double high = init_keys::high.read(options);
  if (low > high)
    throw options.refuse(init_keys::low, fmt::format("{} is above high, {}; swap them", low, high));
  return {(high - low) / 2, (high + low) / 2};
}

distribution read_normal(section& options, const layer_parameter& /*tensor*/, bool /*is_normal*/) {
  const double mean = init_keys::mean.read(options);
  return {init_keys::deviation.read(options), mean};
}

distribution read_kaiming(section& options, const layer_parameter& tensor, bool is_normal) {
  const double gain = init_keys::kaiming_gain.read(options);
  const fans fan = fans_of(options, tensor);
  return scaled_by_fan(gain, init_keys::mode.read(options) == "fan_in" ? fan.in : fan.out,
                       is_normal);
}

distribution read_xavier(section& options, const layer_parameter& tensor, bool is_normal) {
  const double gain = init_keys::xavier_gain.read(options);
  const fans fan = fans_of(options, tensor);
  return scaled_by_fan(gain, (fan.in + fan.out) / 2, is_normal);
}

struct initialiser_type {
  std::string_view name;
  std::string_view description;
  option_list options;
  distribution (*read)(section& options, const layer_parameter& tensor, bool is_normal);
  bool is_normal = false;
};

constexpr std::string_view about_kaiming = "Mean 0, deviation gain / sqrt(fan).";
constexpr std::string_view about_xavier = "Mean 0, deviation gain * sqrt(2 / (fan-in + fan-out)).";
constexpr option_list kaiming_keys{init_keys::kaiming_gain, init_keys::mode};

constexpr std::array initialiser_types{
    initialiser_type{"constant", "One value.", {init_keys::value}, read_constant},
    initialiser_type{"uniform", "Uniform values.", {init_keys::low, init_keys::high}, read_uniform},
    initialiser_type{
        "normal", "Normal values.", {init_keys::mean, init_keys::deviation}, read_normal, true},
    initialiser_type{"kaiming_uniform", about_kaiming, kaiming_keys, read_kaiming},
    initialiser_type{"kaiming_normal", about_kaiming, kaiming_keys, read_kaiming, true},
    initialiser_type{"xavier_uniform", about_xavier, {init_keys::xavier_gain}, read_xavier},
    initialiser_type{"xavier_normal", about_xavier, {init_keys::xavier_gain}, read_xavier, true},
};

constexpr selector_option initialiser_selector{"type", "The distribution.",
                                               [] { return parts_of(initialiser_types); }};
constexpr auto initialiser_object =
    shared_as("initialiser", object_option{"", "A tensor's first values.", {initialiser_selector}});

}  // namespace

constinit const either_option init_option{
    "init",
    "An initialiser, or just its type. By default the layer's.",
    {initialiser_selector, initialiser_object},
    optional_key};

given_initialiser read_initialiser(section& settings, const layer_parameter& tensor) {
  const bool is_short = settings.holds_text(init_option);
  section init =
      is_short ? section::parse("{}", settings.path_of(init_option)) : settings.child(init_option);
  const initialiser_type type = is_short
                                    ? choose_type(settings, init_option, initialiser_types)
                                    : choose_type(init, initialiser_selector, initialiser_types);
  const distribution drawn = type.read(init, tensor, type.is_normal);
  init.finish();
  nlohmann::json described = nlohmann::json::parse(init.canonical());
  described[std::string(initialiser_selector.key)] = type.name;
  return {{static_cast<float>(drawn.spread), static_cast<float>(drawn.centre), type.is_normal},
          described.dump()};
}

}  // namespace troupe::internal
