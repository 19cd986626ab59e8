#include "learning/data/table/feature_listings.hpp"

#include <fmt/format.h>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {

std::string describe_parts(const source& offered, const feature_set& features,
                           const numeric_transforms& transforms) {
  std::vector<std::string> parts;
  for (const source_part& part : offered.parts) {
    const feature& each = *features.find(part.feature, offered.kind == source_kind::keys);
    const std::string meaning = each.kind() == feature_kind::number
                                    ? std::string(transforms.name(each.place().word))
                                    : each.meaning();
    parts.push_back(fold_name(part.feature) + (meaning.empty() ? "" : " (" + meaning + ")") +
                    (part.keys_of.empty() ? "" : " with the keys of " + fold_name(part.keys_of)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

data_listing list_columns(const table_columns& columns, const feature_set& features,
                          const numeric_transforms& transforms) {
  data_listing listing{"Columns", {{"column", "role", "read as"}}};
  for (const column& each : columns.all) {
    if (!each.is_input())
      listing.rows.push_back({excerpt(each.title()), std::string(each.key()), "-"});
  }
  for (const auto& each : features.all()) {
    listing.rows.push_back(
        {each->columns().empty() ? "-" : excerpt(each->columns().front().title()),
         each->is_short() ? std::string(each->columns().front().key())
                          : "feature " + excerpt(each->name()),
         each->kind() == feature_kind::number ? transforms.describe(each->place().word)
                                              : each->describe()});
  }
  return listing;
}

std::vector<std::string> show_row(const table_columns& columns, const feature_set& features,
                                  const extracted_rows* rows, std::size_t row) {
  std::vector<std::string> cells;
  for (const column& each : columns.all) {
    if (!each.is_target())
      break;
    if (rows == nullptr)
      cells.push_back(excerpt(each.title()));
    else if (each.role == column_role::label)
      cells.push_back(excerpt(rows->label_of(row, cells.size()).spelling()));
    else
      cells.push_back(fmt::format("{}", rows->weights[row]));
  }
  for (const auto& each : features.all()) {
    cells.push_back(rows == nullptr ? excerpt(each->name())
                                    : each->show(rows->words_of(row), rows->key_texts_of(row)));
  }
  return cells;
}

}  // namespace troupe::internal
