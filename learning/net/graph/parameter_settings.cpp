#include "learning/net/graph/parameter_settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "learning/kernels/series.hpp"

namespace troupe::internal {
namespace {

/// Far enough within a float's range that no draw overflows.
constexpr double largest_setting = 1e30;

/// The size that a `kaiming` or `xavier` initialiser divides its variance by.
double read_fan(section& options, bool is_kaiming, const layer_parameter& tensor) {
  static constexpr std::array<std::string_view, 2> modes{"fan_in", "fan_out"};
  const shape& dimensions = tensor.dimensions;
  if (dimensions.size() < 2) {
    throw options.refuse(
        "", fmt::format("{} has shape {}, and so no fan-in; use constant, uniform or normal",
                        tensor.name, format_shape(dimensions)));
  }
  double window = 1;
  for (std::size_t axis = 2; axis < dimensions.size(); ++axis)
    window *= static_cast<double>(dimensions[axis]);
  const double fan_out = window * static_cast<double>(dimensions[0]);
  const double fan_in = window * static_cast<double>(dimensions[1]);
  if (!is_kaiming)
    return (fan_in + fan_out) / 2;
  return options.choice("mode", modes, "fan_in") == "fan_in" ? fan_in : fan_out;
}

initialiser read_distribution(section& options, std::string_view type,
                              const layer_parameter& tensor) {
  constexpr bounds<double> any{-largest_setting, largest_setting};
  constexpr bounds<double> size{0, largest_setting};
  const bool is_normal = type.ends_with("normal");
  double spread = 0;
  double centre = 0;
  if (type == "constant") {
    centre = options.number("value", any, 0);
  } else if (type == "uniform") {
    const double low = options.number("low", any, 0);
    const double high = options.number("high", any, 1);
    if (low > high)
      throw options.refuse("low", fmt::format("{} is above high, {}; swap them", low, high));
    spread = (high - low) / 2;
    centre = (high + low) / 2;
  } else if (type == "normal") {
    centre = options.number("mean", any, 0);
    spread = options.number("std", size, 1);
  } else {
    const bool is_kaiming = type.starts_with("kaiming");
    const double gain = options.number("gain", size, is_kaiming ? std::numbers::sqrt2 : 1);
    spread = gain * std::sqrt((is_normal ? 1 : 3) / read_fan(options, is_kaiming, tensor));
  }
  return {static_cast<float>(spread), static_cast<float>(centre), is_normal};
}

/// Reads `init`, which is an object or just its type, and describes it in `given`.
initialiser read_initialiser(section& options, const layer_parameter& tensor,
                             nlohmann::json& given) {
  static constexpr std::array<std::string_view, 7> types{
      "constant",       "uniform",        "normal",       "kaiming_uniform",
      "kaiming_normal", "xavier_uniform", "xavier_normal"};
  const bool is_short = options.holds_text("init");
  section init = is_short ? section::parse("{}", options.path_of("init")) : options.child("init");
  const std::string type = is_short ? options.choice("init", types) : init.choice("type", types);
  const initialiser start = read_distribution(init, type, tensor);
  init.finish();
  given["init"] = nlohmann::json::parse(init.canonical());
  given["init"]["type"] = type;
  return start;
}

void refuse_settings(section& options, std::initializer_list<std::string_view> keys,
                     const std::string& reason) {
  for (const std::string_view key : keys) {
    if (options.has(key))
      throw options.refuse(key, reason + "; remove this key");
  }
}

void read_sharing(section& options, parameter_settings& settings) {
  if (!options.has("share_from")) {
    refuse_settings(options, {"transpose"}, "it applies only with share_from");
    return;
  }
  settings.share_from = options.text("share_from");
  if (settings.share_from.find('.') == std::string::npos)
    throw options.refuse("share_from", R"(name a layer and its tensor, such as "fc1.weight")");
  settings.transposed = options.boolean("transpose", false);
  refuse_settings(options, {"init", "lr_scale", "weight_decay_scale", "frozen"},
                  fmt::format("a shared tensor follows the settings of {}", settings.share_from));
}

parameter_settings read_one_parameter(section options, const layer_parameter& tensor) {
  parameter_settings settings{{tensor.initial_bound, tensor.initial_centre}};
  if (tensor.averaging) {
    refuse_settings(options, {"init", "lr_scale", "weight_decay_scale", "share_from"},
                    tensor.name + " is a running statistic, which can only be frozen");
  }
  read_sharing(options, settings);
  if (settings.transposed && tensor.dimensions.size() != 2) {
    throw options.refuse("transpose",
                         fmt::format("{} has shape {}, but only a matrix can be transposed",
                                     tensor.name, format_shape(tensor.dimensions)));
  }

  nlohmann::json given;
  if (options.has("init"))
    settings.start = read_initialiser(options, tensor, given);
  settings.frozen = options.boolean("frozen", false);
  if (settings.frozen) {
    refuse_settings(options, {"lr_scale", "weight_decay_scale"}, "a frozen tensor never changes");
    given["frozen"] = true;
  }
  const auto read_scale = [&](const char* key) {
    const double scale = options.number(key, {0, largest_setting}, 1);
    if (scale != 1)
      given[key] = scale;
    return scale;
  };
  settings.rate_scale = read_scale("lr_scale");
  settings.decay_scale = read_scale("weight_decay_scale");
  options.finish();
  if (!given.is_null())
    settings.canonical = given.dump();
  return settings;
}

}  // namespace

std::vector<parameter_settings> read_parameter_settings(section& options,
                                                        std::span<const layer_parameter> declared) {
  section listed = options.child("parameters");
  if (declared.empty() && !listed.keys().empty())
    throw options.refuse("parameters", "this layer has no dense parameters; remove this key");
  std::vector<parameter_settings> settings;
  for (const layer_parameter& tensor : declared)
    settings.push_back(read_one_parameter(listed.child(tensor.name), tensor));
  listed.finish();
  return settings;
}

void initial_values(const initialiser& start, std::uint64_t seed, const std::string& name,
                    std::size_t first, std::span<float> out) {
  if (start.spread == 0) {
    // Scaling would make half of them -0.
    std::fill(out.begin(), out.end(), start.centre);
    return;
  }
  const random_stream random(seed, name);
  for (std::size_t index = 0; index < out.size(); ++index) {
    if (start.is_normal) {
      const std::uint64_t bits = random.bits(first + index);
      out[index] = start.centre + normal_from_words(static_cast<std::uint32_t>(bits >> 32U),
                                                    static_cast<std::uint32_t>(bits), start.spread);
    } else {
      out[index] = start.centre + (2 * random.uniform(first + index) - 1) * start.spread;
    }
  }
}

}  // namespace troupe::internal
