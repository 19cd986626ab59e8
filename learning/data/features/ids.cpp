#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

#include "config/names.hpp"
#include "learning/data/features/list_feature.hpp"

namespace troupe::internal {
namespace {

enum class list_pooling : std::uint8_t { sum, mean, sqrt };

constexpr choice_option list_pooling_option{
    "pooling",
    "How its keys' rows are combined: their sum, divided by nothing, by their count, or by its "
    "square root.",
    {"sum", "mean", "sqrt"},
    "sum"};

constexpr auto list_weights_option =
    with_key("weights", "A column with a list of as many numbers, which multiply the keys' rows.",
             one_column_option, optional_key);

/// Its list has a word for each key, and after each another for its weight, if there are weights.
class ids_feature final : public list_feature {
 public:
  ids_feature(feature_origin origin, section& options)
      : list_feature(std::move(origin), options),
        pooling_(list_pooling_option.read_as<list_pooling>(options)),
        has_weights_(options.has(list_weights_option)) {
    if (has_weights_)
      read_other_column(options, list_weights_option);
  }

  feature_kind kind() const override { return feature_kind::field; }

  std::string describe() const override {
    return fmt::format("a key for each value, {}pooled by {}", has_weights_ ? "weighted and " : "",
                       pooling_name());
  }

  void extract(extraction& rows) const override {
    std::size_t blamed = 0;
    list_storage key_storage;
    list_storage weight_storage;
    std::string storage;
    rows.for_each_row(blamed, [&](std::size_t row) {
      blamed = first_column(rows);
      const auto [cells, values] = list_at(rows, row, key_storage);
      std::optional<cell_list> weights;
      if (has_weights_ && values.count > 0) {
        blamed = first_column(rows) + 1;
        weights = list_at(rows, row, weight_storage, 1);
        require_as_many(weights->values.count, values.count);
      }
      const std::size_t first = rows.listed.size();
      for (std::size_t index = 0; index < values.count; ++index) {
        blamed = first_column(rows);
        const std::string_view text = cells.category(values.first + index, storage);
        blamed = first_column(rows) + 1;
        const float weight = weights && !text.empty() ? weight_at(*weights, index) : 1;
        if (text.empty() || weight == 0)
          continue;
        add_listed(rows, row, index, text);
        if (has_weights_)
          rows.listed.push_back(std::bit_cast<std::uint64_t>(double{weight}));
      }
      end_list(rows, row, first);
    });
  }

  std::size_t key_count(row_words words) const override { return listed_count(words) / stride(); }

  void add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const override {
    const row_words list = listed_words(words);
    const auto weight = [&](std::size_t first) {
      return has_weights_ ? std::bit_cast<double>(list[first + 1]) : 1.0;
    };
    double divisor = pooling_ == list_pooling::sum ? 1 : 0;
    for (std::size_t first = 0; pooling_ != list_pooling::sum && first < list.size();
         first += stride())
      divisor +=
          pooling_ == list_pooling::mean ? std::abs(weight(first)) : weight(first) * weight(first);
    divisor = pooling_ == list_pooling::sqrt ? std::sqrt(divisor) : divisor;
    for (std::size_t first = 0; first < list.size(); first += stride())
      out.push_back({list[first], static_cast<float>(weight(first) / divisor), field});
  }

 private:
  std::size_t stride() const { return has_weights_ ? 2 : 1; }

  std::string_view pooling_name() const {
    return list_pooling_option.choices.begin()[static_cast<std::size_t>(pooling_)];
  }

  void require_as_many(std::size_t weights, std::size_t keys) const {
    if (weights != keys) {
      throw cell_problem{fmt::format("has {} for the {} of \"{}\"; give one for each",
                                     count_of(weights, "weight"), count_of(keys, "value"),
                                     excerpt(name()))};
    }
  }

  static float weight_at(const cell_list& weights, std::size_t index) {
    const parsed_number parsed = weights.cells.number(weights.values.first + index);
    if (parsed.status == number_status::missing)
      throw cell_problem{fmt::format("weight {} of the list is missing; give a number", index + 1)};
    return static_cast<float>(parsed.value);
  }

  std::string options_json() const override {
    return fmt::format(R"(,"pooling":"{}")", pooling_name());
  }

  list_pooling pooling_;
  bool has_weights_;
};

}  // namespace

feature_type ids_feature_type() {
  return {.name = "ids",
          .description = "The keys of a list, pooled in one field.",
          .options = {feature_column_option, feature_separator_option, list_pooling_option,
                      list_weights_option, feature_table_options},
          .make = make_feature<ids_feature>};
}

}  // namespace troupe::internal
