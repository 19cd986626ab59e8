#include "learning/data/text/label_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/text/cell_rules.hpp"
#include "learning/data/text/class_choice.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::string_view, 4> kind_names{"classes", "binary", "number", "none"};

constexpr double largest_label = std::numeric_limits<float>::max();
constexpr number_option label_value{"",
                                    "0 to 1, a class from 0, or any number, as the loss needs.",
                                    {-largest_label, largest_label}};

constexpr map_option values_of_column{"", "", label_value};
constexpr either_option value_or_values{"", "", {label_value, values_of_column}};

/// What the numbers that a job gives its labels make of them.
label_kind kind_of_values(section values) {
  bool are_probabilities = true;
  bool are_classes = true;
  const std::vector<std::string> keys = values.keys();
  for (const std::string& key : keys) {
    const double value = values.number(key, label_value.allowed);
    are_probabilities = are_probabilities && value >= 0 && value <= 1;
    are_classes = are_classes && value >= 0 && value < static_cast<double>(keys.size()) &&
                  value == std::floor(value);
  }
  if (are_probabilities)
    return label_kind::binary;
  return are_classes ? label_kind::classes : label_kind::number;
}

label_kind read_kind(section& saved) {
  return static_cast<label_kind>(std::ranges::find(kind_names, saved.choice("kind", kind_names)) -
                                 kind_names.begin());
}

/// The pair of labels that a binary one implies by itself.
std::vector<label> pair_around(const label& only, std::string_view in_column) {
  if (only.is_text || (only.number != 0 && std::abs(only.number) != 1)) {
    throw bad_input(
        "data.train: every label{} is \"{}\", so it is not known whether that means 0 or 1; check "
        "the data, or set data.label_values",
        in_column, excerpt(only.spelling()));
  }
  return {label({}, {only.number < 0 ? -1.0 : 0.0}), label({}, {1})};
}

}  // namespace

constinit const map_option label_values_option{
    "label_values",
    "From each label's text to its number. Two text labels need it, unless they are false and true "
    "or no and yes. With several labels, from a label's column to such an object.",
    value_or_values, optional_key};

label_map::label_map(section& owner, label_kind kind, reading_rules rules, label_place place)
    : place_(std::move(place)),
      is_inferred_(kind == label_kind::inferred),
      kind_(is_inferred_ ? label_kind::binary : kind),
      rules_(rules) {
  const std::string_view key =
      place_.is_one_of_several ? std::string_view(place_.name) : label_values_option.key;
  if (!owner.has(key) || kind == label_kind::none)
    return;
  if (is_inferred_)
    kind_ = kind_of_values(owner.child(key));
  read_values(owner.child(key));
  if (values_.empty())
    throw owner.refuse(key, "is empty; give each label's number, or leave the key out");
  given_ = true;
  name_classes();
}

label_map::label_map(section saved, reading_rules rules)
    : place_{saved.text("name", ""), saved.has("name")},
      kind_(read_kind(saved)),
      rules_(rules),
      classes_(saved.texts("classes")) {
  read_values(saved.child("values"));
  saved.finish();
  const bool numbered = std::ranges::all_of(values_, [&](const auto& entry) {
    return entry.second < static_cast<float>(classes_.size());
  });
  if (has_classes() ? values_.empty() || !numbered : !classes_.empty())
    throw saved.refuse("classes", "do not suit the kind and values of the labels");
  if (kind_ == label_kind::binary && classes_.size() != 2)
    throw saved.refuse("classes", "must be two");
}

void label_map::read_values(section values) {
  const bounds<double> allowed =
      kind_ == label_kind::binary ? bounds<double>{0, 1} : label_value.allowed;
  for (const std::string& key : values.keys()) {
    const auto value = kind_ == label_kind::classes
                           ? static_cast<float>(values.integer(key, {0, most_classes - 1}))
                           : static_cast<float>(values.number(key, allowed));
    if (values_.try_emplace(label_of(key), value).first->second != value)
      throw values.refuse(key, "another key is the same label, with another number; keep one");
  }
}

void label_map::name_classes() {
  if (!has_classes())
    return;
  std::size_t count = kind_ == label_kind::binary ? 2 : 0;
  for (const auto& [name, value] : values_)
    count = std::max(count, static_cast<std::size_t>(value) + 1);
  classes_.resize(count);
  for (std::size_t number = 0; number < count; ++number)
    classes_[number] = std::to_string(number);
  // Backwards, so that a class is called by the first of its labels.
  for (auto entry = values_.rbegin(); entry != values_.rend(); ++entry) {
    if (entry->second == std::floor(entry->second))
      classes_[static_cast<std::size_t>(entry->second)] = entry->first.spelling();
  }
}

label label_map::read(std::string_view written, parsed_number parsed) const {
  label result(written, parsed);
  if (rules_ == reading_rules::verbatim || !has_classes() || written.size() < 2 ||
      may_be_soft(result))
    return result;
  if (parsed.status != number_status::fine) {
    // A boolean column has no spelling, and equal tables must give equal models.
    const auto truth = kind_ == label_kind::binary ? boolean_in(written) : std::nullopt;
    result.text = truth ? (*truth ? "True" : "False") : composed(result.text);
    return result;
  }
  std::string plain(written.substr(written.front() == '+' ? 1 : 0));
  if (parsed.mark == ',')
    std::ranges::replace(plain, ',', '.');
  if (auto whole = whole_number_in(plain, decimal_style::point))
    plain = std::move(whole->digits);
  // What groups thousands is no part of a spelling.
  const parsed_number again = parse_number(plain, decimal_style::point);
  if (again.status != number_status::fine || again.value != parsed.value)
    return result;
  result = label(plain, parsed);
  if (plain != result.spelling())
    result.text = std::move(plain);
  return result;
}

label label_map::label_of(std::string_view written) const {
  return read(trim(written), parse_number(trim(written), decimal_style::point));
}

bool label_map::has_truth_values() const {
  const auto truth = [&](const std::string& name) {
    return truth_of({name, parse_number(name, decimal_style::point)});
  };
  return kind_ == label_kind::binary && rules_ == reading_rules::canonical &&
         truth(classes_[0]) == false && truth(classes_[1]) == true;
}

/// Flattened, since it runs for each row, and comparing two labels is shorter than a call.
[[gnu::flatten]] std::optional<float> label_map::find(const label& wanted) const {
  if (kind_ == label_kind::none)
    return 0.0F;
  if (wanted.is_missing())
    return std::numeric_limits<float>::quiet_NaN();
  if (!has_table()) {
    if (!wanted.is_text || wanted.number != 0)
      return static_cast<float>(wanted.number);
    return rules_ == reading_rules::canonical ? boolean_in(wanted.text) : std::nullopt;
  }
  if (const auto found = values_.find(wanted); found != values_.end())
    return found->second;
  if (has_truth_values() && wanted.is_fraction())
    return static_cast<float>(wanted.number);
  if (has_truth_values())
    return truth_of(wanted);
  // Another format may spell a boolean otherwise.
  const auto truth = rules_ == reading_rules::canonical ? boolean_in(wanted.text) : std::nullopt;
  if (!truth)
    return std::nullopt;
  const auto alike = std::ranges::find_if(
      values_, [&](const auto& entry) { return boolean_in(entry.first.text) == truth; });
  return alike != values_.end() ? std::optional{alike->second} : std::nullopt;
}

bool label_map::knows_all(const label_counts& counts) const {
  return std::ranges::all_of(counts, [&](auto& entry) { return find(entry.first).has_value(); });
}

std::string label_map::why_unknown(const label& wanted) const {
  const std::string shown = excerpt(wanted.spelling());
  if (!has_table()) {
    return fmt::format("the label \"{}\" is not a finite number; correct it, or set {}", shown,
                       values_key());
  }
  if (given_)
    return fmt::format("unknown label \"{}\"; correct it, or add it to {}", shown, values_key());
  const std::string known = excerpt(fmt::format("{}", fmt::join(classes_, ", ")));
  return fmt::format(
      "unknown label \"{}\", as the classes from training are {}; correct it, or map it in "
      "{}{}",
      shown, known, values_key(),
      kind_ == label_kind::binary ? ", or use the loss cross_entropy for more than two" : "");
}

bool label_map::reconsider(const label_counts& counts) {
  if (!is_tentative())
    return false;
  kind_ = choose_kind(counts);
  return kind_ != label_kind::binary;
}

void label_map::fit(const label_counts& counts, bool one_sort) {
  std::vector<label> labels = choose_classes(counts, kind_, rules_, one_sort);
  const bool only_one = kind_ == label_kind::binary && labels.size() == 1;
  if (only_one)
    labels = pair_around(labels.front(), in_column());
  for (const label& name : labels) {
    values_.emplace(name, static_cast<float>(classes_.size()));
    classes_.push_back(name.spelling());
  }
  // A 1 alone leaves open whether its opposite is 0 or -1.
  if (only_one && counts.contains(label_of("1")))
    values_.emplace(label_of("-1"), 0.0F);
}

void label_map::require_plain_positive() const {
  if (kind_ != label_kind::binary)
    return;
  const label first = label_of(classes_[0]);
  const label second = label_of(classes_[1]);
  const auto is_word = [](const label& name) { return name.is_text && name.number == 0; };
  if (!is_word(first) && !is_word(second))
    return;
  if (truth_of(first) == false && truth_of(second) == true)
    return;
  throw bad_input(
      "{2}: the labels are {0} and {1}, and it is not known which is the positive "
      "one, whose probability the model gives; set this key to {{{0}: 1, {1}: 0}} or to "
      "{{{0}: 0, {1}: 1}}",
      json_string(classes_[0]), json_string(classes_[1]), values_key());
}

bool label_map::borrow(const label_map& earlier, const label_counts& counts) {
  if (kind_ != earlier.kind_ || !earlier.knows_all(counts))
    return false;
  take_classes_of(earlier);
  return true;
}

void label_map::take_classes_of(const label_map& earlier) {
  kind_ = earlier.kind_;
  rules_ = earlier.rules_;
  values_ = earlier.values_;
  classes_ = earlier.classes_;
}

void label_map::keep(const label_map& earlier) {
  if (kind_ != earlier.kind_ && (!is_tentative() || earlier.kind_ == label_kind::none)) {
    throw bad_input("model.loss: takes other labels{} than in the run that this one continues",
                    in_column());
  }
  if (!given_) {
    take_classes_of(earlier);
    return;
  }
  // New spellings of the old classes contradict nothing.
  const bool agrees = std::ranges::all_of(values_, [&](const auto& entry) {
    const auto before = earlier.values_.find(entry.first);
    return before == earlier.values_.end() || before->second == entry.second;
  });
  if (!agrees || classes_.size() > earlier.classes_.size()) {
    throw bad_input("{}: contradicts the trained model, whose labels are {}", values_key(),
                    excerpt(earlier.to_json()));
  }
  values_.insert(earlier.values_.begin(), earlier.values_.end());
  classes_ = earlier.classes_;
}

std::string label_map::values_key() const {
  return place_.is_one_of_several ? "data.label_values." + excerpt(place_.name)
                                  : "data.label_values";
}

std::string label_map::in_column() const {
  return place_.is_one_of_several ? fmt::format(" in the column \"{}\"", excerpt(place_.name)) : "";
}

std::string label_map::to_json() const {
  std::vector<std::string> members;
  members.reserve(values_.size());
  for (const auto& [name, value] : values_)
    members.push_back(
        fmt::format("{}:{}", json_string(name.spelling()), static_cast<double>(value)));
  return fmt::format(
      R"({{{}"kind":"{}","classes":{},"values":{{{}}}}})",
      place_.is_one_of_several ? fmt::format(R"("name":{},)", json_string(place_.name)) : "",
      kind_names.at(static_cast<std::size_t>(kind_)), json_list(classes_), fmt::join(members, ","));
}

}  // namespace troupe::internal
