#pragma once

#include <span>

#include "learning/init/column_choice.hpp"

namespace troupe::internal {

/// Says to which of two towers a column belongs. It refers to the columns that it is given.
class tower_choice {
 public:
  tower_choice(const column_profile& item, std::span<const named_id> ids);

  bool is_user(const column_profile& column) const { return &column == user_; }
  bool describes_item(const column_profile& column) const;

  /// Takes the features of a column that follows from neither the user nor the item, as a rating
  /// does, and returns whether it did. Without a user, all such columns are the query.
  bool leave_out_if_of_pair(const column_profile& column, column_choice& choice) const;

 private:
  const column_profile* item_;
  const column_profile* user_;
};

}  // namespace troupe::internal
