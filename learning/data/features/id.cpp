#include <fmt/format.h>

#include <utility>

#include "config/names.hpp"
#include "learning/data/features/feature.hpp"
#include "learning/data/features/list_text.hpp"
#include "learning/data/features/short_ids.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

/// Skipping the row would not do, since the column's shorter lists pass for values.
cell_problem list_text_problem(std::string_view text) {
  return {fmt::format("\"{}\" is a list where one value belongs; read it with a feature of type "
                      "ids, sequence or vector, or list the column in data.categorical to take "
                      "such a text as it stands",
                      excerpt(text)),
          false};
}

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
    const bool refuses_lists = columns().front().refuses_list_texts;
    std::string storage;
    const auto hash_usual = [&](auto texts, auto keys) { hash_short_ids(texts, where.seed, keys); };
    rows.fill_word(input, where.word, not_hashed, hash_usual, [&](std::size_t row) {
      const std::string_view text = cells.category(cells.single(row), storage);
      if (refuses_lists && is_plainly_list(text))
        throw list_text_problem(text);
      return hash_key(text, where.seed);
    });
    for (const std::uint32_t row : rows.sampled_rows) {
      if (!rows.states[row].is_bad)
        rows.note_text(row, where.number, cells.category(cells.single(row), storage));
    }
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
