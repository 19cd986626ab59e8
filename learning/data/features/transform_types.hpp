#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "config/option.hpp"

namespace troupe::internal {

inline constexpr double largest_float = std::numeric_limits<float>::max();

/// Of a column's training rows.
struct column_statistics {
  double mean = 0;
  /// 0 for a constant column.
  double deviation = 0;
};

/// A value of `data.numeric_transform`. transform_types.cpp defines and lists them.
struct transform_type {
  std::string_view name;
  /// Whether the scan must measure the column, and the model keep the result.
  bool needs_statistics = false;
  /// Converts neighbouring columns of one row, so that a row mostly takes one call. Each word has
  /// the bits of a double. A missing value is NaN, and gives 0.
  void (*apply)(std::span<const std::uint64_t> words, const column_statistics* statistics,
                float* out);
  /// For `troupe data`.
  std::string (*describe)(const column_statistics& statistics);
};

/// The two that a column gets if the job gives it none.
extern const transform_type no_transform;
extern const transform_type standardize_transform;

/// The name of any transform.
extern const choice_option transform_choice;

/// The same as the key of a feature.
extern const choice_option own_transform_option;

const transform_type& read_transform(section& owner, std::string_view key);

}  // namespace troupe::internal
