#include <utility>

#include "learning/data/features/feature.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

class id_feature final : public feature {
 public:
  id_feature(feature_origin origin, section& options) : feature(std::move(origin)) {
    read_column(options, false);
    read_table_options(options);
  }

  feature_kind kind() const override { return feature_kind::field; }
  bool stores_key() const override { return true; }
  std::string meaning() const override { return {}; }
  std::string describe() const override { return "a key for each text"; }

  void extract(extraction& rows) const override {
    const std::size_t input = first_column(rows);
    const column_cells cells = rows.columns[input];
    const feature_place where = place();
    std::string storage;
    rows.for_each_row(input, [&](std::size_t row) {
      const std::string_view text = cells.category(cells.single(row), storage);
      rows.fixed_of(row)[where.word] = hash_key(text, where.seed);
      rows.note_text(row, where.number, text);
    });
  }
};

}  // namespace

feature_type id_feature_type() {
  return {.name = "id",
          .description = "One key for the cell's value.",
          .options = {feature_column_option, feature_table_options},
          .make = make_feature<id_feature>,
          .short_form = column_role::categorical};
}

}  // namespace troupe::internal
