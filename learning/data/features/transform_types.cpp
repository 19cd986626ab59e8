#include "learning/data/features/transform_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace troupe::internal {
namespace {

void copy_values(std::span<const std::uint64_t> words, const column_statistics* /*statistics*/,
                 float* out) {
  for (const std::uint64_t word : words) {
    const auto value = std::bit_cast<double>(word);
    *out++ = std::isnan(value) ? 0 : static_cast<float>(value);
  }
}

void standardize_values(std::span<const std::uint64_t> words, const column_statistics* statistics,
                        float* out) {
  for (const std::uint64_t word : words) {
    const auto value = std::bit_cast<double>(word);
    const auto [mean, deviation] = *statistics++;
    *out++ = std::isnan(value) || deviation == 0
                 ? 0
                 : static_cast<float>(
                       std::clamp((value - mean) / deviation, -largest_float, largest_float));
  }
}

std::string describe_standardize(const column_statistics& statistics) {
  if (statistics.deviation == 0)
    return "standardize: constant, so always 0";
  return fmt::format("standardize: mean {:.6g}, deviation {:.6g}", statistics.mean,
                     statistics.deviation);
}

/// Most values are small counts, and a look-up is far quicker than the logarithm.
struct small_logarithms {
  static constexpr std::size_t size = 1024;

  small_logarithms() {
    for (std::size_t count = 0; count < size; ++count) {
      words[count] = std::bit_cast<std::uint64_t>(static_cast<double>(count));
      results[count] = static_cast<float>(std::log1p(static_cast<double>(count)));
    }
  }

  std::array<std::uint64_t, size> words{};
  std::array<float, size> results{};
};

float signed_log1p(double value) {
  if (std::isnan(value))
    return 0;
  const auto result = static_cast<float>(std::log1p(std::abs(value)));
  return value < 0 ? -result : result;
}

void log1p_values(std::span<const std::uint64_t> words, const column_statistics* /*statistics*/,
                  float* out) {
  static const small_logarithms table;
  for (const std::uint64_t word : words) {
    const auto value = std::bit_cast<double>(word);
    // Adding 2^52 moves a whole number to the lowest bits.
    const std::size_t place = std::bit_cast<std::uint64_t>(value + 0x1p52) % small_logarithms::size;
    if (table.words[place] == word) [[likely]]
      *out++ = table.results[place];
    else
      *out++ = signed_log1p(value);
  }
}

}  // namespace

constexpr transform_type no_transform{
    .name = "none", .apply = copy_values, .describe = [](const column_statistics&) {
      return std::string("as it is");
    }};

constexpr transform_type standardize_transform{.name = "standardize",
                                               .needs_statistics = true,
                                               .apply = standardize_values,
                                               .describe = describe_standardize};

constexpr transform_type log1p_transform{
    .name = "log1p", .apply = log1p_values, .describe = [](const column_statistics&) {
      return std::string("log1p");
    }};

constexpr std::array transform_types{&no_transform, &standardize_transform, &log1p_transform};

static constexpr name_list transform_names() {
  name_list names;
  for (const transform_type* type : transform_types)
    names.push_back(type->name);
  return names;
}

static constexpr choice_option any_transform = shared_as(
    "transform",
    choice_option{"", "standardize gives (x - mean) / deviation, and log1p sign(x) * log(1 + |x|).",
                  transform_names()});

constinit const choice_option transform_choice = any_transform;

constinit const choice_option own_transform_option =
    with_key("transform", "What becomes of it. By default, as data.numeric_transform says.",
             any_transform, optional_key);

const transform_type& read_transform(section& owner, std::string_view key) {
  return *transform_types.at(with_key(key, {}, transform_choice).read_as<std::size_t>(owner));
}

}  // namespace troupe::internal
