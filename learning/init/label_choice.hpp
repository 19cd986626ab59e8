#pragma once

#include "learning/init/column_profile.hpp"
#include "learning/init/feature_choice.hpp"

namespace troupe::internal {

/// Refuses a column that cannot be a label.
chosen_label choose_label(const column_profile& column);

}  // namespace troupe::internal
