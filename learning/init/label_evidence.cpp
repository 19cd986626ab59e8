#include "learning/init/label_evidence.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace troupe::internal {
namespace {

/// With fewer rows outside the commonest class, a short column may agree with the label by chance.
constexpr std::size_t fewest_telling_rows = 10;
constexpr double tolerated_exceptions = 0.01;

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

/// Whether the first of each pair gives the second.
bool gives_second(const value_pairs& pairs) {
  value_pairs blind = pairs;
  for (auto& pair : blind)
    pair.first = 0;
  const std::size_t at_stake = count_exceptions(std::move(blind));
  return (at_stake >= fewest_telling_rows || (at_stake >= 3 && pairs.size() >= 40)) &&
         static_cast<double>(count_exceptions(pairs)) <=
             tolerated_exceptions * static_cast<double>(at_stake);
}

/// Whether the second never falls as the first rises, or never rises.
bool is_monotonic(value_pairs pairs) {
  for (int direction = 0; direction < 2; ++direction) {
    std::ranges::sort(pairs);
    const auto falls = [](const auto& one, const auto& next) { return next.second < one.second; };
    if (std::ranges::adjacent_find(pairs, falls) == pairs.end())
      return true;
    for (auto& pair : pairs)
      pair.second = -pair.second;
  }
  return false;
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
  const value_pairs codes =
      beside_label(label, false, [&](std::size_t row) { return column.codes[row]; });
  // A column whose values never repeat gives any other.
  const bool repeats = column.values.size() * 4 <= codes.size();
  const bool decides = repeats && gives_second(codes);
  if (decides && gives_second(swapped(codes)))
    return label_relation::copies;
  if (label.distinct().size() == 2 && gives_second(beside_label(label, false, [&](std::size_t row) {
        return column.codes[row] == 0 || column.number_at(row) == 0 ? 0.0 : 1.0;
      })))
    return label_relation::follows;
  if (column.holds_numbers() && (label.holds_numbers() || label.distinct().size() == 2)) {
    const value_pairs numbers = beside_label(
        label, label.holds_numbers(), [&](std::size_t row) { return column.number_at(row); });
    if (numbers.size() >= 4 * fewest_telling_rows && 2 * numbers.size() > codes.size() &&
        column.ascending.size() > 2 && is_monotonic(numbers)) {
      const std::size_t fewer = std::min(column.ascending.size(), label.distinct().size());
      if (fewer >= 2 * fewest_telling_rows)
        return label_relation::copies;
      if (gives_second(numbers))
        return label_relation::decides;
    }
  }
  return decides ? label_relation::decides : label_relation::none;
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
