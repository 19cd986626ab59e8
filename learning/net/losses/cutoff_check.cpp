#include "learning/net/losses/cutoff_check.hpp"

#include "config/error.hpp"
#include "learning/net/metrics/group_ranking.hpp"

namespace troupe::internal {

void require_use_for_cutoffs(std::span<const model_head> heads, bool has_groups,
                             std::string_view key) {
  bool is_used = false;
  for (const model_head& head : heads) {
    for (const metric_type& type : metric_types())
      is_used = is_used || (type.has_cutoff && type.applies(head.loss->task()));
  }
  if (!is_used) {
    throw bad_input(
        "{}: this model has no metric with a K, since those need a label of two classes or a "
        "number; remove it",
        key);
  }
  if (!has_groups)
    throw bad_input("{}: {}", key, needs_groups);
}

}  // namespace troupe::internal
