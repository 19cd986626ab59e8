#include "learning/init/column_profile.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

namespace troupe::internal {
namespace {

std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  char previous = ' ';
  for (const char letter : name) {
    if (absl::ascii_isalpha(letter)) {
      if (!absl::ascii_isalpha(previous) ||
          (absl::ascii_islower(previous) && absl::ascii_isupper(letter)))
        words.emplace_back();
      words.back() += absl::ascii_tolower(letter);
    }
    previous = letter;
  }
  return words;
}

bool is_among(std::string_view word, std::string_view words) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

}  // namespace

column_profile::column_profile(const sampled_column& sampled, const cell_rules& rules,
                               decimal_style style)
    : column(&sampled), values(1), name_words(words_of_name(sampled.name)) {
  absl::flat_hash_map<std::string, std::uint32_t> places{{"", 0}};
  std::string storage;
  for (const std::string& cell : sampled.cells) {
    const auto respelt = rules.respell(cell, style, storage);
    has_lost_digits = has_lost_digits || !respelt;
    const auto [found, is_new] = places.try_emplace(std::string(respelt.value_or(cell)),
                                                    static_cast<std::uint32_t>(values.size()));
    if (is_new)
      values.push_back({found->first});
    codes.push_back(found->second);
    ++values[found->second].rows;
  }
  for (std::uint32_t place = 1; place < values.size(); ++place) {
    distinct_value& value = values[place];
    const parsed_number parsed = rules.number(value.text, style);
    if (parsed.status > number_status::missing)
      words.push_back(value.text);
    if (parsed.status != number_status::fine)
      continue;
    value.number = parsed.value;
    number_rows += value.rows;
    has_fractions = has_fractions || value.number != std::floor(value.number);
    ascending.push_back(place);
  }
  std::ranges::stable_sort(ascending, {},
                           [&](std::uint32_t place) { return values[place].number; });
}

bool column_profile::holds_numbers() const {
  // Among few numbers, such a word is one more category, as `3+` is beside 0, 1 and 2.
  constexpr std::size_t many = 12;
  return words.empty() ? !ascending.empty()
                       : words.size() <= most_missing_words && ascending.size() >= many;
}

bool column_profile::is_named(std::string_view wanted) const {
  return std::ranges::any_of(name_words, [&](const auto& word) { return is_among(word, wanted); });
}

bool column_profile::name_ends_in(std::string_view wanted) const {
  return !name_words.empty() && is_among(name_words.back(), wanted);
}

}  // namespace troupe::internal
