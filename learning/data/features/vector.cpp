#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "config/names.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/features/feature.hpp"

namespace troupe::internal {
namespace {

constexpr integer_option vector_dim_option{
    "dim", "How many numbers each cell has.", {1, most_list_values}};

class vector_feature final : public feature {
 public:
  vector_feature(feature_origin origin, section& options)
      : feature(std::move(origin)),
        dim_(static_cast<std::uint32_t>(vector_dim_option.read(options))),
        separator_(read_list_separator(options, feature_separator_option)) {
    read_column(options, false);
  }

  feature_kind kind() const override { return feature_kind::values; }
  std::uint32_t size() const override { return dim_; }
  std::size_t word_count() const override { return dim_; }
  std::string describe() const override { return count_of(dim_, "number") + ", as they are"; }

  void extract(extraction& rows) const override {
    const std::size_t input = first_column(rows);
    list_storage storage;
    rows.for_each_row(input, [&](std::size_t row) {
      const auto [cells, values] = rows.columns[input].list(row, separator_, storage);
      if (values.count != 0 && values.count != dim_) {
        throw cell_problem{
            fmt::format("the vector has {}, but the feature \"{}\" has a dim of {}; correct one",
                        count_of(values.count, "value"), excerpt(name()), dim_)};
      }
      const auto words = rows.fixed_of(row).subspan(place().word, dim_);
      std::ranges::fill(words, std::bit_cast<std::uint64_t>(no_number));
      for (std::size_t index = 0; index < values.count; ++index) {
        const parsed_number parsed = cells.number(values.first + index);
        if (parsed.status == number_status::fine)
          words[index] = std::bit_cast<std::uint64_t>(parsed.value);
      }
    });
  }

  bool is_missing(row_words words) const override {
    return std::ranges::count(words.subspan(place().word, dim_),
                              std::bit_cast<std::uint64_t>(no_number)) == dim_;
  }

  std::string show(row_words words, std::span<const key_text> /*texts*/) const override {
    if (is_missing(words))
      return "missing";
    return fmt::format("[{}{}]", show_number(words[place().word]), dim_ > 1 ? " ..." : "");
  }

 private:
  std::string options_json() const override { return fmt::format(R"(,"dim":{})", dim_); }
  std::string other_json() const override { return separator_json(separator_); }

  std::uint32_t dim_;
  std::string separator_;
};

}  // namespace

feature_type vector_feature_type() {
  return {.name = "vector",
          .description = "A fixed count of values of the source numeric, from one cell.",
          .options = {feature_column_option, vector_dim_option, feature_separator_option},
          .make = make_feature<vector_feature>};
}

}  // namespace troupe::internal
