#include "learning/init/label_evidence.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace troupe::internal {
namespace {

/// With fewer rows outside the commonest class, a short column may agree with the label by chance.
constexpr std::size_t fewest_telling_rows = 10;
constexpr double tolerated_exceptions = 0.01;
/// A copy that was made at another time, or mended by hand, still gives the label away.
constexpr double tolerated_in_copy = 0.05;
/// Beyond that it may be a good feature, and is only worth a look.
constexpr double tolerated_in_warning = 0.15;
/// As in `no`, `No`, `N` and `false`.
constexpr std::size_t most_spellings = 4;

/// A number for a column's value and one for the label's, in each row that has a label.
using value_pairs = std::vector<std::pair<double, double>>;

value_pairs swapped(value_pairs pairs) {
  for (auto& [first, second] : pairs)
    std::swap(first, second);
  return pairs;
}

/// How many rows are wrong if each value of the first stands for its commonest second.
std::size_t count_exceptions(value_pairs pairs) {
  std::ranges::sort(pairs);
  std::size_t right = 0;
  std::size_t longest = 0;
  for (std::size_t row = 0, run = 0; row < pairs.size(); ++row) {
    if (row > 0 && pairs[row].first != pairs[row - 1].first)
      right += std::exchange(longest, 0);
    run = row > 0 && pairs[row] == pairs[row - 1] ? run + 1 : 1;
    longest = std::max(longest, run);
  }
  return pairs.size() - right - longest;
}

/// How many rows have another second than the commonest.
std::size_t count_at_stake(value_pairs pairs) {
  for (auto& pair : pairs)
    pair.first = 0;
  return count_exceptions(std::move(pairs));
}

/// Whether the first of each pair gives the second.
bool gives_second(const value_pairs& pairs, double tolerance = tolerated_exceptions) {
  const std::size_t at_stake = count_at_stake(pairs);
  return (at_stake >= fewest_telling_rows || (at_stake >= 3 && pairs.size() >= 40)) &&
         static_cast<double>(count_exceptions(pairs)) <= tolerance * static_cast<double>(at_stake);
}

/// Whether each of a pair gives the other. That is too rare by chance to need many rows.
bool give_each_other(const value_pairs& pairs) {
  const value_pairs back = swapped(pairs);
  if (count_exceptions(pairs) + count_exceptions(back) == 0)
    return pairs.size() >= 12 && count_at_stake(pairs) >= 3;
  return gives_second(pairs, tolerated_in_copy) && gives_second(back, tolerated_in_copy);
}

/// The fewest rows without which the second never falls as the first rises.
std::size_t count_out_of_order(value_pairs pairs) {
  std::ranges::sort(pairs);
  // For each length, the least second in which so many rows in order can end.
  std::vector<double> ends;
  for (const auto& pair : pairs) {
    if (const auto end = std::ranges::upper_bound(ends, pair.second); end != ends.end())
      *end = pair.second;
    else
      ends.push_back(pair.second);
  }
  return pairs.size() - ends.size();
}

/// Whether the second hardly ever falls as the first rises, or hardly ever rises.
bool is_monotonic(value_pairs pairs) {
  const std::size_t at_stake = std::min(count_at_stake(pairs), count_at_stake(swapped(pairs)));
  // Two that are mostly 0, and never in the same row, are in order only through their ties.
  if (2 * std::min(count_exceptions(pairs), count_exceptions(swapped(pairs))) > at_stake)
    return false;
  const std::size_t falls = count_out_of_order(pairs);
  for (auto& pair : pairs)
    pair.second = -pair.second;
  return static_cast<double>(std::min(falls, count_out_of_order(std::move(pairs)))) <=
         tolerated_in_copy * static_cast<double>(at_stake);
}

/// Whether each value of the second has one range of the first to itself.
bool names_ranges(value_pairs pairs) {
  if (!gives_second(pairs, 0))
    return false;
  std::ranges::sort(pairs);
  std::set<double> seen;
  for (std::size_t row = 0; row < pairs.size(); ++row) {
    const bool begins_run = row == 0 || pairs[row].second != pairs[row - 1].second;
    if (begins_run && !seen.insert(pairs[row].second).second)
      return false;
  }
  return true;
}

template <class Value>
value_pairs beside_label(const column_profile& label, bool as_number, Value value_of_row) {
  value_pairs pairs;
  for (std::size_t row = 0; row < label.rows(); ++row) {
    const double own = value_of_row(row);
    const double theirs = as_number ? label.number_at(row) : label.codes[row];
    if (label.codes[row] != 0 && !std::isnan(own) && !std::isnan(theirs))
      pairs.emplace_back(own, theirs);
  }
  return pairs;
}

/// What it means if the label rises or falls with the column. `rows` counts those with a label.
std::optional<label_relation> relation_of_numbers(const column_profile& column,
                                                  const column_profile& label, std::size_t rows) {
  if (!column.holds_numbers() || (!label.holds_numbers() && label.distinct().size() != 2))
    return std::nullopt;
  const value_pairs numbers = beside_label(label, label.holds_numbers(),
                                           [&](std::size_t row) { return column.number_at(row); });
  if (numbers.size() < 4 * fewest_telling_rows || 2 * numbers.size() <= rows ||
      column.ascending.size() <= 2 || !is_monotonic(numbers))
    return std::nullopt;
  if (std::min(column.ascending.size(), label.distinct().size()) >= 2 * fewest_telling_rows)
    return label_relation::copies;
  return gives_second(numbers) ? std::optional{label_relation::decides} : std::nullopt;
}

/// For each value of the label, a number from 0 to 1: its rank, or whether it is the commonest.
std::vector<double> scores_of_label(const column_profile& label) {
  std::vector<double> scores(label.values.size());
  if (!label.holds_numbers()) {
    const auto values = label.distinct();
    scores[1 + (std::ranges::max_element(values, {}, &distinct_value::rows) - values.begin())] = 1;
    return scores;
  }
  for (std::size_t rank = 0; rank < label.ascending.size(); ++rank)
    scores[label.ascending[rank]] =
        static_cast<double>(rank) / static_cast<double>(label.ascending.size());
  return scores;
}

struct score_sums {
  void add(double score) {
    ++count;
    sum += score;
    squares += score * score;
  }
  double mean() const { return sum / count; }
  double mean_square() const { return squares / count; }

  double count = 0;
  double sum = 0;
  double squares = 0;
};

/// Half the mean squared difference between a row of one and a row of the other.
double distance_between(const score_sums& one, const score_sums& other) {
  return (one.mean_square() + other.mean_square()) / 2 - one.mean() * other.mean();
}

}  // namespace

label_relation relation_to_label(const column_profile& column, const column_profile& label) {
  const auto code_at = [&](std::size_t row) { return column.codes[row]; };
  const value_pairs codes = beside_label(label, false, code_at);
  // A column whose values never repeat gives any other.
  const bool repeats = column.values.size() * 4 <= codes.size();
  value_pairs filled = codes;
  std::erase_if(filled, [](const auto& pair) { return pair.first == 0; });
  if ((repeats && give_each_other(codes)) ||
      (column.distinct().size() * 4 <= filled.size() && give_each_other(filled)))
    return label_relation::copies;
  if (label.distinct().size() == 2 && gives_second(beside_label(label, false, [&](std::size_t row) {
        return column.codes[row] == 0 || column.number_at(row) == 0 ? 0.0 : 1.0;
      })))
    return label_relation::follows;
  const bool decides = repeats && gives_second(codes);
  if (decides && !column.holds_numbers() &&
      column.distinct().size() <= most_spellings * label.distinct().size())
    return label_relation::copies;
  if (const auto relation = relation_of_numbers(column, label, codes.size()))
    return *relation;
  if (decides ||
      (column.values.size() * 20 <= codes.size() && gives_second(codes, tolerated_in_warning)))
    return label_relation::decides;
  const bool bands = repeats && label.holds_numbers() && label.ascending.size() > 2 &&
                     names_ranges(swapped(beside_label(label, true, code_at)));
  return bands ? label_relation::bands : label_relation::none;
}

bool is_property_of(const column_profile& column, const column_profile& id) {
  return gives_second(
      swapped(beside_label(id, false, [&](std::size_t row) { return column.codes[row]; })));
}

value_order order_of_values(const column_profile& column, const column_profile& label) {
  const std::vector<double> scores = scores_of_label(label);
  std::vector<score_sums> by_value(column.values.size());
  for (std::size_t row = 0; row < column.rows(); ++row) {
    if (label.codes[row] != 0)
      by_value[column.codes[row]].add(scores[label.codes[row]]);
  }
  std::vector<score_sums> repeated;
  // A few values that recur speak for no others, and neither do those beside one that is mostly 0.
  const auto rows = static_cast<double>(column.number_rows);
  double covered = 0;
  for (const std::uint32_t place : column.ascending) {
    if (by_value[place].count >= 4 && by_value[place].count < rows / 2) {
      repeated.push_back(by_value[place]);
      covered += by_value[place].count;
    }
  }
  if (repeated.size() < 16 || covered < rows / 2)
    return value_order::unclear;
  // How much two rows' labels differ if their values are the same, neighbours, or any.
  const auto count = static_cast<double>(repeated.size());
  double same = 0;
  double near = 0;
  double noise = 0;
  score_sums any{count};
  for (std::size_t number = 0; number < repeated.size(); ++number) {
    const score_sums& each = repeated[number];
    same += distance_between(each, each) * each.count / (each.count - 1) / count;
    near += number == 0 ? 0 : distance_between(each, repeated[number - 1]) / (count - 1);
    noise += 2 / (each.count * each.count);
    any.sum += each.mean();
    any.squares += each.mean_square();
  }
  const double far = distance_between(any, any);
  const double effect = far - same;
  const double chance = 5 * far * std::sqrt(noise) / count;
  // Ids may have a trend too, as when the popular ones came first.
  if (near - same > std::max(chance, 0.3 * effect))
    return value_order::is_arbitrary;
  return effect > chance ? value_order::matters : value_order::unclear;
}

}  // namespace troupe::internal
