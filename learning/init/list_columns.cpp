#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/features/list_text.hpp"
#include "learning/init/column_choice.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t longest_chosen_history = 50;

/// A column's distinct cells, each cut at one separator.
struct cut_cells {
  cut_cells(const column_profile& column, std::string_view between);

  bool has_one_length() const { return lengths.front() == lengths.back(); }
  bool are_numbers() const { return words == 0 && !vocabulary.empty(); }

  std::string_view separator;
  /// A cell that no list feature could read, or empty.
  std::string unreadable;
  absl::flat_hash_set<std::string> vocabulary;
  /// Ascending, and of the cells that list something.
  std::vector<std::size_t> lengths;
  /// These count rows.
  std::size_t bracketed = 0;
  std::size_t several = 0;
  /// These count values.
  std::size_t words = 0;
  std::size_t fractions = 0;
};

cut_cells::cut_cells(const column_profile& column, std::string_view between) : separator(between) {
  const cell_rules rules(reading_rules::canonical);
  std::vector<std::string_view> items;
  std::deque<std::string> unescaped;
  std::string storage;
  for (const distinct_value& value : column.distinct()) {
    const list_status status = split_list(value.text, separator, items, unescaped);
    if (status > list_status::bracketed) {
      unreadable = value.text;
      continue;
    }
    bracketed += status == list_status::bracketed ? value.rows : 0;
    several += items.size() > 1 ? value.rows : 0;
    if (!items.empty())
      lengths.push_back(items.size());
    for (const std::string_view item : items) {
      const parsed_number parsed = rules.number(trim(item), decimal_style::point);
      words += parsed.status > number_status::missing ? 1 : 0;
      fractions += parsed.value != std::floor(parsed.value) ? 1 : 0;
      const auto text = rules.respell(trim(item), decimal_style::point, storage);
      if (text != "")
        vocabulary.emplace(text.value_or(item));
    }
  }
  std::ranges::sort(lengths);
}

/// Whether the cells are lists, and not names such as `Portland, OR` that have the separator.
bool are_lists(const cut_cells& cells, const column_profile& column) {
  if (20 * cells.several < column.filled_rows())
    return false;
  return cells.separator == "|" || cells.are_numbers() ||
         (!cells.has_one_length() && 3 * cells.vocabulary.size() < 2 * column.distinct().size() &&
          4 * cells.several >= column.filled_rows());
}

/// Whether cells of several words seldom repeat, so that only their words can be learnt.
bool is_running_text(const cut_cells& cells, const column_profile& column) {
  return !cells.lengths.empty() && cells.lengths[cells.lengths.size() / 2] >= 3 &&
         2 * column.distinct().size() > column.filled_rows();
}

std::optional<cut_cells> cut_as_lists(const column_profile& column, const cell_notation& notation) {
  const auto is_in = [&](std::string_view part) {
    return std::ranges::any_of(column.distinct(), [&](const distinct_value& value) {
      return value.text.find(part) != std::string::npos;
    });
  };
  if (is_in("{") || is_in("(") || is_in("[")) {
    cut_cells cells(column, ",");
    if (2 * cells.bracketed > column.filled_rows() && (cells.several > 0 || is_in("[")))
      return cells;
  }
  for (const std::string_view separator :
       {std::string_view(notation.list_separator), {"|"}, {";"}, {"^"}, {","}, {" "}}) {
    if (separator.empty() || !is_in(separator))
      continue;
    cut_cells cells(column, separator);
    if (are_lists(cells, column) || (separator == " " && is_running_text(cells, column)))
      return cells;
  }
  return std::nullopt;
}

/// The id whose values the lists hold, if any.
const named_id* find_listed_id(const cut_cells& cells, const column_profile& column,
                               std::span<const named_id> ids) {
  const bool is_named = column.is_named(
      "history hist seq sequence recent last previous prev past clicked viewed watched bought");
  // Small numbers are the ids of many things.
  if (!is_named && cells.are_numbers() && cells.vocabulary.size() < 100)
    return nullptr;
  const named_id* best = nullptr;
  double best_overlap = is_named ? 0.1 : 0.5;
  for (const named_id& each : ids) {
    const auto values = each.column->distinct();
    const auto shared =
        static_cast<std::size_t>(std::ranges::count_if(values, [&](const distinct_value& value) {
          return cells.vocabulary.contains(value.text);
        }));
    double overlap = static_cast<double>(shared) /
                     static_cast<double>(values.size() + cells.vocabulary.size() - shared);
    // Users and items that are both counted from 1 overlap alike.
    overlap *= has_name_of_user(*each.column) ? 0.5 : 1;
    if (overlap > best_overlap) {
      best = &each;
      best_overlap = overlap;
    }
  }
  return best;
}

}  // namespace

std::optional<column_choice> choose_for_lists(const column_profile& column,
                                              std::span<const named_id> ids,
                                              const choice_context& context) {
  const std::optional<cut_cells> cells = cut_as_lists(column, context.notation);
  if (!cells)
    return std::nullopt;
  if (!cells->unreadable.empty()) {
    return column_choice{
        .reason = fmt::format("left out: lists, but \"{}\" is nested, unclosed or too long",
                              excerpt(cells->unreadable)),
        .is_doubtful = true};
  }
  if (cells->vocabulary.empty())
    return column_choice{"left out: its lists are empty"};
  const std::string separator = cells->bracketed == column.filled_rows()
                                    ? ""
                                    : R"(, "separator": )" + json_string(cells->separator);
  const std::size_t longest = cells->lengths.back();
  if (cells->are_numbers() && (cells->fractions > 0 || cells->vocabulary.size() <= 2)) {
    if (cells->has_one_length()) {
      return column_choice{fmt::format("a vector of {}", count_of(longest, "number")),
                           {{"vector", fmt::format(R"(, "dim": {}{})", longest, separator)}}};
    }
    if (cells->fractions > 0)
      return column_choice{"left out: lists of numbers, which differ in length"};
  }
  if (const named_id* const id = find_listed_id(*cells, column, ids)) {
    const std::size_t length =
        std::min(cells->lengths[cells->lengths.size() * 19 / 20], longest_chosen_history);
    return column_choice{
        fmt::format("a history of the values of {}, taken to have the oldest first",
                    excerpt(id->name)),
        {{"sequence", fmt::format(R"({}, "length": {}, "keys_of": {})", separator, length,
                                  json_string(id->name))}}};
  }
  return column_choice{
      fmt::format("lists of up to {} out of {}", longest,
                  count_of(cells->vocabulary.size(), cells->separator == " " ? "word" : "value")),
      {{"ids", separator + R"(, "pooling": "mean")"}}};
}

}  // namespace troupe::internal
