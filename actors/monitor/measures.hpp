#pragma once

#include <span>
#include <string_view>

#include "messages/telemetry.hpp"

namespace troupe::internal {

enum class measure_scope { actor, link, node };

/// What users see of a measure. Released names stay.
struct measure_entry {
  measure what;
  measure_scope scope;
  /// Its key in `/status`. In `/metrics` it is `troupe_SCOPE_NAME`, and `_total` ends a counter's.
  std::string_view name;
  bool is_counter;
  /// What its figures' labels tell, or empty if it has one figure.
  std::string_view label;
  std::string_view help;
};

/// In the order of the enum.
std::span<const measure_entry> all_measures();

/// `what` must be one of the enum's values.
const measure_entry& entry_of(measure what);

/// Removes what names no measure or no role, as a broken peer might send.
void drop_unknown(node_report& report);

/// Sums over all labels, or takes one.
double value_of(const figure_list& figures, measure what, std::string_view label = {});
double rate_of(const figure_list& figures, measure what, std::string_view label = {});

}  // namespace troupe::internal
