#include "learning/init/label_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/features/list_text.hpp"
#include "learning/data/text/label.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view binary_loss_name = "binary_cross_entropy";
constexpr std::string_view classes_loss_name = "cross_entropy";
constexpr std::string_view number_loss_name = "mse";

/// The ways in which one class is written, such as `Spam` and `spam.`.
struct class_spellings {
  std::vector<std::string> texts;
  std::size_t rows = 0;
  std::optional<bool> truth;
};

std::vector<class_spellings> classes_in(const column_profile& column) {
  std::map<std::string, class_spellings> by_name;
  for (const distinct_value& value : column.distinct()) {
    const auto truth = truth_of({value.text, parse_number(value.text, decimal_style::point)});
    std::string name = truth ? fmt::to_string(*truth) : case_folded(value.text);
    if (name.size() > 1 && name.ends_with('.'))
      name.pop_back();
    class_spellings& spellings = by_name[name];
    spellings.texts.push_back(value.text);
    spellings.rows += value.rows;
    spellings.truth = truth;
  }
  std::vector<class_spellings> classes;
  classes.reserve(by_name.size());
  for (auto& entry : by_name)
    classes.push_back(std::move(entry.second));
  return classes;
}

std::string numbering_of(std::span<const class_spellings> classes) {
  std::set<std::string> members;
  for (std::size_t number = 0; number < classes.size(); ++number) {
    for (const std::string& text : classes[number].texts)
      members.insert(fmt::format("{}: {}", json_string(text), number));
  }
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

void choose_positive(std::vector<class_spellings> pair, chosen_label& out) {
  const auto means_yes = [](const class_spellings& each) {
    const std::string word = lower_case(each.texts.front());
    return each.truth == true || word == "y" || word == "t" || word.starts_with("pos");
  };
  const bool is_plain = pair[0].truth && pair[1].truth;
  const bool is_told = means_yes(pair[0]) != means_yes(pair[1]);
  if (is_told ? means_yes(pair[0]) : pair[0].rows < pair[1].rows)
    std::swap(pair[0], pair[1]);
  out.loss = binary_loss_name;
  out.reason = fmt::format("two classes, of which \"{}\" is the positive one{}",
                           excerpt(pair[1].texts.front()), is_told ? "" : ", being the rarer");
  if (!is_plain)
    out.values = numbering_of(pair);
}

void choose_among_numbers(const column_profile& column, chosen_label& out) {
  const std::size_t count = column.ascending.size();
  const distinct_value& least = column.values[column.ascending.front()];
  const distinct_value& greatest = column.values[column.ascending.back()];
  const bool may_be_classes = !column.has_fractions && count * 10 <= column.number_rows;
  if (count == 2 && !column.has_fractions) {
    out.loss = binary_loss_name;
    out.reason =
        fmt::format("two classes, of which {} is the positive one", excerpt(greatest.text));
  } else if (may_be_classes &&
             (column.name_ends_in("class category type digit species genre cluster id code") ||
              (column.name_ends_in("label target") && count <= 100 &&
               greatest.number - least.number < static_cast<double>(count)))) {
    out.loss = classes_loss_name;
    out.reason = fmt::format("{} classes, by its name; if it is a quantity, make the loss {}",
                             count, number_loss_name);
  } else {
    out.loss = number_loss_name;
    out.reason = fmt::format("a number from {:.8g} to {:.8g}", least.number, greatest.number);
    if (may_be_classes && count <= 30)
      out.reason += fmt::format("; if these are classes, make the loss {}", classes_loss_name);
  }
}

}  // namespace

chosen_label choose_label(const column_profile& column) {
  chosen_label chosen{column.column->title(), column.column->reference()};
  const auto refuse = [&](std::string_view reason) {
    return bad_input("column \"{}\" cannot be the label: {}", excerpt(chosen.title), reason);
  };
  if (!column.column->unreadable.empty())
    throw refuse(column.column->unreadable);
  if (std::ranges::any_of(column.words, is_plainly_list))
    throw refuse("it holds lists; give each label a column of its own");
  std::vector<class_spellings> classes = classes_in(column);
  if (classes.empty())
    throw refuse("it is missing in every row");
  if (classes.size() == 1) {
    throw refuse(fmt::format("it is \"{}\" in every row that was read; add rows with another",
                             excerpt(classes.front().texts.front())));
  }
  if (classes.size() == 2 && !column.words.empty()) {
    choose_positive(std::move(classes), chosen);
  } else if (column.ascending.size() >= 2 && 10 * column.number_rows >= 9 * column.filled_rows()) {
    choose_among_numbers(column, chosen);
  } else if (classes.size() > 20 && 2 * classes.size() > column.filled_rows()) {
    throw refuse(fmt::format("its texts, such as \"{}\", are no numbers, and too many for classes",
                             excerpt(column.words.empty() ? "" : column.words.front())));
  } else {
    chosen.loss = classes_loss_name;
    chosen.reason = fmt::format("{} classes", classes.size());
    const class_spellings& rarest = *std::ranges::min_element(classes, {}, &class_spellings::rows);
    chosen.is_doubtful = rarest.rows <= 2 && 20 * classes.size() <= column.filled_rows();
    if (chosen.is_doubtful) {
      chosen.reason += fmt::format(", of which \"{}\" is so rare that it may be a mistake",
                                   excerpt(rarest.texts.front()));
    }
    if (classes.size() < column.distinct().size() && classes.size() <= 100)
      chosen.values = numbering_of(classes);
  }
  return chosen;
}

}  // namespace troupe::internal
