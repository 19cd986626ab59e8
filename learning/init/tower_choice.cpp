#include "learning/init/tower_choice.hpp"

#include <fmt/format.h>

#include "config/names.hpp"
#include "learning/init/label_evidence.hpp"

namespace troupe::internal {
namespace {

/// Of the ids that are named for a user, the one with the most values. Null if there is none.
const column_profile* find_user(std::span<const named_id> ids) {
  const column_profile* user = nullptr;
  for (const named_id& each : ids) {
    const column_profile& column = *each.column;
    // Not `user_country`, from which little else follows.
    const bool is_id = column.name_words.size() == 1 || column.name_ends_in("id key name no");
    if (is_id && has_name_of_user(column) && !column.column->is_label &&
        (user == nullptr || column.values.size() > user->values.size()))
      user = &column;
  }
  return user;
}

}  // namespace

tower_choice::tower_choice(const column_profile& item, std::span<const named_id> ids)
    : item_(&item), user_(find_user(ids)) {}

bool tower_choice::describes_item(const column_profile& column) const {
  return !is_user(column) && (column.column->is_label || is_property_of(column, *item_));
}

bool tower_choice::leave_out_if_of_pair(const column_profile& column, column_choice& choice) const {
  if (user_ == nullptr || choice.features.empty() || is_user(column) || describes_item(column) ||
      is_property_of(column, *user_))
    return false;
  choice = {.reason = fmt::format("left out: it follows from neither {} nor the item, so recommend "
                                  "would need it for each query",
                                  excerpt(user_->column->title())),
            .orders_rows = choice.orders_rows};
  return true;
}

}  // namespace troupe::internal
