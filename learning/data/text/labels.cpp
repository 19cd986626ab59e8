#include "learning/data/text/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "config/names.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::string_view, 4> kind_names{"classes", "binary", "number", "none"};

label label_of(std::string_view written) {
  return {trim(written), parse_number(trim(written), decimal_style::point)};
}

label_kind read_kind(section& saved) {
  return static_cast<label_kind>(std::ranges::find(kind_names, saved.choice("kind", kind_names)) -
                                 kind_names.begin());
}

/// Of a file whose labels mix numbers and texts, whether most rows have texts.
bool is_mostly_text(const label_census& census) {
  std::array<std::uint64_t, 2> rows{};
  for (const auto& [name, tally] : census)
    rows[name.is_text ? 1 : 0] += tally.rows;
  return rows[1] > rows[0];
}

/// The two commonest, sorted. A tie goes to numbers, to 0 and 1, and then to the one seen first.
std::vector<label> two_commonest(std::vector<label> labels, const label_census& census) {
  // Clicks can be rarer than a junk label.
  if (!is_mostly_text(census) && std::ranges::count(labels, false, &label::is_text) >= 2)
    std::erase_if(labels, [](const label& name) { return name.is_text; });
  std::ranges::sort(labels, {}, [&](const label& name) {
    const label_tally& tally = census.at(name);
    return std::tuple{~tally.rows, name.is_text, name.number != 0 && name.number != 1,
                      tally.first_row};
  });
  labels.resize(std::min<std::size_t>(labels.size(), 2));
  std::ranges::sort(labels);
  return labels;
}

/// The pair of labels that a binary one implies by itself.
std::vector<label> pair_around(const label& only) {
  if (only.is_text || (only.number != 0 && std::abs(only.number) != 1)) {
    throw bad_input(
        "data.train: every label is \"{}\", so it is not known whether that means 0 or 1; check "
        "the data, or set data.label_values",
        excerpt(only.spelling()));
  }
  return {label_of(only.number < 0 ? "-1" : "0"), label_of("1")};
}

}  // namespace

label::label(std::string_view written, parsed_number parsed) {
  // Long ids that differ could round to one double.
  const bool exact =
      std::abs(parsed.value) < 0x1p53 || written.find_first_of(".,eE") != std::string_view::npos;
  is_text = parsed.status != number_status::fine || !exact;
  number = parsed.status == number_status::fine ? parsed.value : 0;
  if (is_text)
    text = unify_line_ends(written);
}

std::string label::spelling() const {
  if (is_text)
    return text;
  return std::abs(number) < 0x1p53 ? fmt::format("{}", number) : fmt::format("{:.16e}", number);
}

label_map::label_map(section& data, label_kind kind) : kind_(kind) {
  if (!data.has("label_values") || kind == label_kind::none)
    return;
  read_values(data.child("label_values"));
  if (values_.empty())
    throw data.refuse("label_values", "is empty; give each label's number, or leave the key out");
  given_ = true;
  name_classes();
}

label_map::label_map(section saved) : kind_(read_kind(saved)), classes_(saved.texts("classes")) {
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
  constexpr double largest = std::numeric_limits<float>::max();
  const bounds<double> allowed =
      kind_ == label_kind::binary ? bounds<double>{0, 1} : bounds<double>{-largest, largest};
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

std::optional<float> label_map::find(const label& wanted) const {
  if (kind_ == label_kind::none)
    return 0.0F;
  if (!has_table()) {
    const bool is_number = !wanted.is_text || wanted.number != 0;
    return is_number ? std::optional{static_cast<float>(wanted.number)} : std::nullopt;
  }
  const auto found = values_.find(wanted);
  return found == values_.end() ? std::nullopt : std::optional{found->second};
}

std::string label_map::why_unknown(const label& wanted) const {
  const std::string shown = excerpt(wanted.spelling());
  if (!has_table()) {
    return fmt::format(
        "the label \"{}\" is not a finite number; correct it, or set data.label_values", shown);
  }
  if (given_)
    return fmt::format("unknown label \"{}\"; correct it, or add it to data.label_values", shown);
  const std::string known = excerpt(fmt::format("{}", fmt::join(classes_, ", ")));
  return fmt::format(
      "unknown label \"{}\", as the classes from training are {}; correct it, or map it in "
      "data.label_values{}",
      shown, known,
      kind_ == label_kind::binary ? ", or use the loss cross_entropy for more than two" : "");
}

void label_map::settle(const label_census& census, bool one_sort) {
  const bool texts = is_mostly_text(census);
  std::vector<label> labels;
  for (const auto& [name, tally] : census) {
    if (!one_sort || name.is_text == texts)
      labels.push_back(name);
  }
  if (kind_ == label_kind::binary)
    labels = two_commonest(std::move(labels), census);
  if (std::ranges::any_of(labels, &label::is_text))
    std::ranges::sort(labels, {}, &label::spelling);
  const bool only_one = kind_ == label_kind::binary && labels.size() == 1;
  if (only_one)
    labels = pair_around(labels.front());
  for (const label& name : labels) {
    values_.emplace(name, static_cast<float>(classes_.size()));
    classes_.push_back(name.spelling());
  }
  // A 1 alone leaves open whether its opposite is 0 or -1.
  if (only_one && census.contains(label_of("1")))
    values_.emplace(label_of("-1"), 0.0F);
}

void label_map::keep(const label_map& earlier) {
  if (kind_ != earlier.kind_)
    throw bad_input("model.loss: takes other labels than in the run that this one continues");
  if (!given_) {
    *this = earlier;
    return;
  }
  // New spellings of the old classes contradict nothing.
  const bool agrees = std::ranges::all_of(values_, [&](const auto& entry) {
    const auto before = earlier.values_.find(entry.first);
    return before == earlier.values_.end() || before->second == entry.second;
  });
  if (!agrees || classes_.size() > earlier.classes_.size()) {
    throw bad_input(
        "data.label_values: contradicts the run that this one continues, whose labels are {}",
        excerpt(earlier.to_json()));
  }
  values_.insert(earlier.values_.begin(), earlier.values_.end());
  classes_ = earlier.classes_;
}

std::string label_map::to_json() const {
  std::vector<std::string> names(classes_.size());
  std::ranges::transform(classes_, names.begin(), json_string);
  std::vector<std::string> members;
  members.reserve(values_.size());
  for (const auto& [name, value] : values_)
    members.push_back(
        fmt::format("{}:{}", json_string(name.spelling()), static_cast<double>(value)));
  return fmt::format(R"({{"kind":"{}","classes":[{}],"values":{{{}}}}})",
                     kind_names.at(static_cast<std::size_t>(kind_)), fmt::join(names, ","),
                     fmt::join(members, ","));
}

}  // namespace troupe::internal
