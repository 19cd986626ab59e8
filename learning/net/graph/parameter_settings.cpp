#include "learning/net/graph/parameter_settings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "learning/kernels/series.hpp"
#include "learning/net/graph/initialisers.hpp"

namespace troupe::internal {
namespace {

namespace tensor_keys {
constexpr number_option lr_scale{
    "lr_scale", "Multiplies the learning rate.", {0, largest_setting}, 1};
constexpr number_option decay_scale{
    "weight_decay_scale", "Multiplies the weight decay.", {0, largest_setting}, 1};
constexpr boolean_option frozen{
    "frozen", "Whether the tensor keeps its first values. Not together with the two scales.",
    false};
constexpr text_option share_from{"share_from",
                                 "Another layer's tensor to use in its place.",
                                 optional_key,
                                 {.examples = {"fc1.weight"}}};
constexpr boolean_option transpose{
    "transpose", "With share_from, whether to use that matrix transposed.", false};
}  // namespace tensor_keys

void refuse_settings(section& options, std::initializer_list<std::string_view> keys,
                     const std::string& reason) {
  for (const std::string_view key : keys) {
    if (options.has(key))
      throw options.refuse(key, reason + "; remove this key");
  }
}

void read_sharing(section& options, parameter_settings& settings) {
  if (!options.has(tensor_keys::share_from)) {
    refuse_settings(options, {tensor_keys::transpose}, "it applies only with share_from");
    return;
  }
  settings.share_from = tensor_keys::share_from.read(options);
  if (settings.share_from.find('.') == std::string::npos)
    throw options.refuse(tensor_keys::share_from,
                         R"(name a layer and its tensor, such as "fc1.weight")");
  settings.transposed = tensor_keys::transpose.read(options);
  refuse_settings(
      options, {init_option, tensor_keys::lr_scale, tensor_keys::decay_scale, tensor_keys::frozen},
      fmt::format("a shared tensor follows the settings of {}", settings.share_from));
}

parameter_settings read_one_parameter(section options, const layer_parameter& tensor) {
  parameter_settings settings{{tensor.initial_bound, tensor.initial_centre}};
  if (tensor.averaging) {
    refuse_settings(
        options,
        {init_option, tensor_keys::lr_scale, tensor_keys::decay_scale, tensor_keys::share_from},
        tensor.name + " is a running statistic, which can only be frozen");
  }
  read_sharing(options, settings);
  if (settings.transposed && tensor.dimensions.size() != 2) {
    throw options.refuse(tensor_keys::transpose,
                         fmt::format("{} has shape {}, but only a matrix can be transposed",
                                     tensor.name, format_shape(tensor.dimensions)));
  }

  nlohmann::json given;
  if (options.has(init_option)) {
    const given_initialiser init = read_initialiser(options, tensor);
    settings.start = init.start;
    given[std::string(init_option.key)] = nlohmann::json::parse(init.canonical);
  }
  settings.frozen = tensor_keys::frozen.read(options);
  if (settings.frozen) {
    refuse_settings(options, {tensor_keys::lr_scale, tensor_keys::decay_scale},
                    "a frozen tensor never changes");
    given[std::string(tensor_keys::frozen.key)] = true;
  }
  const auto read_scale = [&](const number_option& declared) {
    const double scale = declared.read(options);
    if (scale != 1)
      given[std::string(declared.key)] = scale;
    return scale;
  };
  settings.rate_scale = read_scale(tensor_keys::lr_scale);
  settings.decay_scale = read_scale(tensor_keys::decay_scale);
  options.finish();
  if (!given.is_null())
    settings.canonical = given.dump();
  return settings;
}

}  // namespace

constinit const object_option parameter_option{
    "parameter",
    "The settings of one dense tensor.",
    {init_option, tensor_keys::lr_scale, tensor_keys::decay_scale, tensor_keys::frozen,
     tensor_keys::share_from, tensor_keys::transpose}};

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
