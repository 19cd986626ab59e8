#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/init/column_choice.hpp"
#include "learning/init/label_evidence.hpp"

namespace troupe::internal {
namespace {

double least_of(const column_profile& column) {
  return column.values[column.ascending.front()].number;
}

double greatest_of(const column_profile& column) {
  return column.values[column.ascending.back()].number;
}

/// The share of its distinct numbers for which `holds`.
template <class Predicate>
double share_of_numbers(const column_profile& column, Predicate holds) {
  const auto count = std::ranges::count_if(
      column.ascending, [&](std::uint32_t place) { return holds(column.values[place]); });
  return static_cast<double>(count) / static_cast<double>(column.ascending.size());
}

bool has_name_of_quantity(const column_profile& column) {
  return column.is_named(
      "count num n total sum mean avg min max amount price cost fee value age year years months "
      "days hours minutes seconds duration length size weight height income salary balance gain "
      "loss score rate quantity qty distance area views clicks");
}

bool counts_rows(const column_profile& column, const table_sample& sample) {
  if (column.has_fractions || 20 * column.number_rows < 19 * column.rows() || column.rows() < 4)
    return false;
  // These may have been filtered or shuffled since pandas wrote them.
  const std::string& name = column.column->name;
  if (name.starts_with("Unnamed: ") || name.starts_with("__index_level_"))
    return true;
  // They may begin anew in each file, and count down.
  std::size_t in_step = 0;
  for (std::size_t row = 1; row < column.rows(); ++row) {
    const auto distance = static_cast<double>(sample.places[row] - sample.places[row - 1]);
    in_step += std::abs(column.number_at(row) - column.number_at(row - 1)) == distance ? 1 : 0;
  }
  if (column.ascending.size() > 4 && 10 * in_step >= 9 * (column.rows() - 1))
    return true;
  // Rows may have been shuffled or dropped, but so many random numbers would not all differ.
  const auto rows = static_cast<double>(column.number_rows);
  const double width = greatest_of(column) - least_of(column) + 1;
  // A serial number with wide gaps still rises from each row to the next.
  const bool rises = column.rows() >= 100 && std::ranges::is_sorted(column.ascending);
  return column.ascending.size() == column.number_rows && (rises || rows * rows > 20 * width) &&
         !has_name_of_quantity(column);
}

/// Whether neighbouring numbers often differ in how common they are, by far more than chance. Those
/// of a quantity do so only where people round, and among fewer values buckets serve as well.
bool has_erratic_counts(const column_profile& column) {
  std::size_t pairs = 0;
  std::size_t jumps = 0;
  for (std::size_t rank = 1; rank < column.ascending.size(); ++rank) {
    const distinct_value& one = column.values[column.ascending[rank - 1]];
    const distinct_value& next = column.values[column.ascending[rank]];
    if (next.number != one.number + 1 || std::fmod(one.number, 5) == 0 ||
        std::fmod(next.number, 5) == 0)
      continue;
    const auto [rarer, commoner] = std::minmax(one.rows, next.rows);
    const std::size_t gap = commoner - rarer;
    ++pairs;
    jumps += gap > rarer && gap * gap > 9 * (rarer + commoner) ? 1 : 0;
  }
  return pairs >= 60 && jumps >= 5 && 30 * jumps >= pairs;
}

/// Why whole numbers are ids. Empty if they are not.
std::string_view sign_of_id(const column_profile& column, const choice_context& context) {
  if (has_name_of_id(column))
    return "an id by its name";
  const auto is_padded = [](const distinct_value& value) {
    return value.text.size() > 2 && value.text[0] == '0' && absl::ascii_isdigit(value.text[1]);
  };
  if (share_of_numbers(column, is_padded) > 0)
    return "an id, since its numbers have leading zeros";
  if (share_of_numbers(column, [](auto& value) { return std::abs(value.number) > 1e14; }) > 0.5)
    return "an id, since its numbers are too long for a quantity";
  if (has_name_of_quantity(column))
    return {};
  if (has_erratic_counts(column))
    return "an id, since some numbers are far commoner than their neighbours";
  const value_order order = order_of_values(column, context.label);
  if (order == value_order::is_arbitrary)
    return "an id, since equal numbers have similar labels and neighbouring ones have not";
  const bool repeats = column.ascending.size() * 5 <= column.number_rows;
  const bool are_round =
      share_of_numbers(column, [](auto& value) { return std::fmod(value.number, 5) == 0; }) > 0.6;
  const double least = least_of(column);
  const double width = greatest_of(column) - least;
  const bool are_scattered = least >= 10'000 && width > 20.0 * column.ascending.size();
  const bool are_offset = least > 2100 && width < least / 4;
  if (order == value_order::unclear && repeats && !are_round && (are_scattered || are_offset))
    return "an id, since the same large numbers recur";
  return {};
}

bool has_long_tail(const column_profile& column) {
  const auto mean_of = [&](auto function) {
    double sum = 0;
    for (const std::uint32_t place : column.ascending)
      sum += function(column.values[place].number) * static_cast<double>(column.values[place].rows);
    return sum / static_cast<double>(column.number_rows);
  };
  const double mean = mean_of([](double number) { return number; });
  const auto moment = [&](int power) {
    return mean_of([&](double number) { return std::pow(number - mean, power); });
  };
  // Below this, a logarithm changes little.
  return greatest_of(column) >= 50 && moment(3) > 1.8 * std::pow(moment(2), 1.5);
}

bool has_few_values(const column_profile& column) {
  return column.ascending.size() * 40 <= column.number_rows;
}

/// A net is slow to learn a jump in a number, and cannot see that one is missing. Buckets show
/// both.
std::size_t count_buckets(const column_profile& column, const table_sample& sample) {
  const std::size_t rows = sample.rows_read * column.number_rows / column.rows();
  // Quantiles that coincide count once, so each common value then has a bucket of its own.
  return has_few_values(column) ? std::clamp<std::size_t>(rows / 30, 4, 1000)
                                : std::clamp<std::size_t>(rows / 400, 4, 32);
}

column_choice choose_quantity(const column_profile& column, const choice_context& context) {
  const bool is_skewed = has_long_tail(column);
  column_choice choice{
      .reason = fmt::format("a quantity from {:.8g} to {:.8g}{}", least_of(column),
                            greatest_of(column), is_skewed ? ", with a long tail" : ""),
      .features = {{"number",
                    fmt::format(R"(, "transform": "{}")", is_skewed ? "log1p" : "standardize")}},
      .missing_words = column.words};
  if (context.makes_buckets) {
    choice.reason += has_few_values(column) ? "; each common value gets a bucket" : "";
    choice.features.push_back(
        {"bucket", fmt::format(R"(, "quantiles": {})", count_buckets(column, context.sample)),
         "_bucket"});
  }
  return choice;
}

/// What is left without a currency, a percent sign or a last word.
std::string_view without_unit(std::string_view text) {
  for (const std::string_view sign : {"$", "€", "£", "¥", "%"}) {
    if (text.starts_with(sign))
      return trim(text.substr(sign.size()));
    if (text.ends_with(sign))
      return trim(text.substr(0, text.size() - sign.size()));
  }
  return absl::ascii_isalpha(text.back()) ? text.substr(0, text.rfind(' ')) : text;
}

/// `1 200,5` and `1'200.5` become `1,200.5`.
std::string with_commas(std::string_view text) {
  std::string result = absl::StrReplaceAll({text.data(), text.size()},
                                           {{"\u00A0", " "}, {"\u202F", " "}, {"'", " "}});
  if (result.find(' ') != std::string::npos) {
    std::ranges::replace(result, ',', '.');
    std::ranges::replace(result, ' ', ',');
  }
  return result;
}

}  // namespace

std::optional<column_choice> choose_for_dressed_numbers(const column_profile& column) {
  // Beside columns with a decimal point, these would pass for lists of two.
  const auto has_decimal_comma = [](const std::string& word) {
    return parse_number(word, decimal_style::grouped_comma).status == number_status::fine;
  };
  if (column.words.size() > 10 && std::ranges::all_of(column.words, has_decimal_comma)) {
    return column_choice{
        .reason = fmt::format("left out: to use numbers such as \"{}\", write all columns with "
                              "one decimal mark",
                              excerpt(column.words.front())),
        .is_doubtful = true};
  }
  const auto count = std::ranges::count_if(column.words, [](const std::string& word) {
    const std::string bare = with_commas(without_unit(word));
    return bare != word && (is_grouped_number(bare) ||
                            parse_number(bare, decimal_style::point).status == number_status::fine);
  });
  if (count <= 10 || 10 * count < 9 * std::ssize(column.words))
    return std::nullopt;
  return column_choice{.reason = fmt::format(
                           "left out: to use numbers such as \"{}\", remove their units and spaces",
                           excerpt(column.words.front())),
                       .is_doubtful = true};
}

column_choice choose_for_numbers(const column_profile& column, const choice_context& context) {
  if (counts_rows(column, context.sample))
    return {"left out: it numbers the rows"};
  if (column.distinct().size() <= 2 && context.makes_buckets && !column.has_lost_digits)
    return choose_id(column, "a flag", context);
  if (!column.has_fractions) {
    if (const std::string_view sign = sign_of_id(column, context); !sign.empty())
      return choose_id(column, sign, context);
  }
  return choose_quantity(column, context);
}

}  // namespace troupe::internal
