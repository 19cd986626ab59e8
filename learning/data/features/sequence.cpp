#include <fmt/format.h>

#include <utility>

#include "learning/data/features/list_feature.hpp"

namespace troupe::internal {
namespace {

constexpr integer_option sequence_length_option{
    "length", "How many of the last keys are kept.", {1, 4096}};

class sequence_feature final : public list_feature {
 public:
  sequence_feature(feature_origin origin, section& options)
      : list_feature(std::move(origin), options),
        length_(static_cast<std::uint32_t>(sequence_length_option.read(options))) {}

  feature_kind kind() const override { return feature_kind::sequence; }
  std::uint32_t size() const override { return length_; }
  std::size_t key_count(row_words words) const override { return listed_count(words); }
  std::string describe() const override { return fmt::format("the last {} keys", length_); }

  void extract(extraction& rows) const override {
    list_storage items;
    std::string storage;
    rows.for_each_row(first_column(rows), [&](std::size_t row) {
      const auto [cells, values] = list_at(rows, row, items);
      std::size_t oldest = values.end();
      for (std::size_t kept = 0; oldest > values.first && kept < length_;)
        kept += cells.category(--oldest, storage).empty() ? 0 : 1;
      const std::size_t first = rows.listed.size();
      for (std::size_t value = oldest; value < values.end(); ++value) {
        if (const std::string_view text = cells.category(value, storage); !text.empty())
          add_listed(rows, row, rows.listed.size() - first, text);
      }
      end_list(rows, row, first);
    });
  }

  /// The newest key has the last place.
  void add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const override {
    field += length_ - static_cast<std::uint32_t>(listed_count(words));
    for (const std::uint64_t key : listed_words(words))
      out.push_back({key, 1, field++});
  }

 private:
  std::string options_json() const override { return fmt::format(R"(,"length":{})", length_); }

  std::uint32_t length_;
};

}  // namespace

feature_type sequence_feature_type() {
  return {.name = "sequence",
          .description = "The last keys of a list, each in its own place, the oldest first.",
          .options = {feature_column_option, feature_separator_option, sequence_length_option,
                      feature_table_options},
          .make = make_feature<sequence_feature>};
}

}  // namespace troupe::internal
