#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/names.hpp"
#include "learning/init/column_choice.hpp"

namespace troupe::internal {
namespace {

/// Such as `userid`, but not `amountpaid`.
bool runs_into_id(std::string_view word) {
  constexpr std::array endings{"paid",  "valid", "acid",  "liquid", "fluid",  "lipid",
                               "solid", "humid", "covid", "grid",   "thyroid"};
  return word.size() >= 4 && word.ends_with("id") &&
         std::ranges::none_of(endings, [&](const char* ending) { return word.ends_with(ending); });
}

}  // namespace

bool has_name_of_id(const column_profile& column) {
  constexpr std::string_view marks =
      "id ids uid pid sid cid iid adid key code zip zipcode postcode sku isbn ean hash idx index "
      "phone ip";
  constexpr std::string_view things =
      "user item customer product movie song artist author account ad advertiser campaign store "
      "shop seller merchant brand category cat type device app site city country region state "
      "channel department session";
  const std::vector<std::string>& words = column.name_words;
  // Not `price_per_item`, `count_by_id` or `heat_index`.
  if (column.is_named("per by of count num n total") ||
      (column.name_ends_in("index") && words.size() > 1))
    return false;
  return column.name_ends_in(marks) ||
         (!words.empty() && (words.front() == "id" || runs_into_id(words.back()))) ||
         (words.size() == 1 && column.is_named(things)) ||
         (words.size() == 2 && column.name_ends_in("type category number no") &&
          (column.is_named(things) || column.is_named("order invoice phone serial")));
}

bool has_name_of_user(const column_profile& column) {
  return column.is_named("user userid uid customer customerid visitor visitorid reviewer");
}

column_choice choose_id(const column_profile& column, std::string_view what,
                        const choice_context& context) {
  if (column.has_lost_digits) {
    return {.reason =
                "left out: ids that lost digits as floating-point numbers; export them again, "
                "as integers or as text",
            .is_doubtful = true};
  }
  const table_sample& sample = context.sample;
  const std::size_t values = column.distinct().size();
  // Rows that share a value meet the less often, the fewer of the table's are sampled.
  const double sampled_share = static_cast<double>(column.rows()) /
                               static_cast<double>(sample.rows_read) * (sample.is_whole ? 1 : 0.1);
  const auto repeats = static_cast<double>(column.filled_rows() - values);
  if (values >= 10 && repeats <= 0.05 * sampled_share * static_cast<double>(column.filled_rows()))
    return {"left out: nearly every row has a value of its own, from which nothing can be learnt"};
  return {.reason = fmt::format("{}, with {}", what, count_of(values, "value")),
          .features = {{"id"}},
          .is_id = true};
}

}  // namespace troupe::internal
