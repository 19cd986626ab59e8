#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "learning/data/batch.hpp"

namespace troupe::internal {

/// The part of a table that one batch uses.
struct table_pass {
  /// For each entry of the batch's keys, the number of its row in `rows`.
  std::span<const std::uint32_t> slots;
  /// [distinct keys, dim].
  std::span<const float> rows;
  /// Laid out as `rows`, and for backward only. A key's occurrences are added in entry order.
  std::span<float> gradients;
};

/// How a row's entries are put together. Each counts as its table row times its value.
enum class key_pooling : std::uint8_t {
  none,  ///< A sum for each field.
  sum,
  mean,  ///< The sum over the sum of the values, or zeros if that is 0.
};

struct lookup_spec {
  std::size_t dim = 1;
  key_pooling pooling = key_pooling::sum;
  /// 1 unless `pooling` is `none`.
  std::size_t fields = 1;
};

/// Overwrites `out`, which is [rows, fields, dim].
void look_up(const lookup_spec& spec, const key_rows& keys, const table_pass& table,
             std::span<float> out);

/// Overwrites `table.gradients`.
void look_up_gradient(const lookup_spec& spec, const key_rows& keys,
                      std::span<const float> output_gradient, const table_pass& table);

}  // namespace troupe::internal
