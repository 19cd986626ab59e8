#pragma once

// What the label shows of another column.

#include <cstdint>

#include "learning/init/column_profile.hpp"

namespace troupe::internal {

enum class label_relation : std::uint8_t {
  none,
  /// The column alone gives the label, or nearly. That may be a leak, or the rule to be learnt.
  decides,
  /// Each of its values has a range of the label to itself, as a band of prices has.
  bands,
  /// It is missing or 0 in exactly the rows of one class, as the date of a cancellation is.
  follows,
  /// It is the label in other words or units, at least where it is not missing.
  copies,
};

/// A few rows may be exceptions. It is `none` if the rows are too few to tell.
label_relation relation_to_label(const column_profile& column, const column_profile& label);

/// Whether rows with the same `id` have the same value, as those of one film have its genres.
bool is_property_of(const column_profile& column, const column_profile& id);

enum class value_order : std::uint8_t { unclear, matters, is_arbitrary };

/// Of a column of numbers: whether rows with neighbouring values have similar labels, as those of a
/// quantity do, or only rows with the very same value, as those of an id do.
value_order order_of_values(const column_profile& column, const column_profile& label);

}  // namespace troupe::internal
