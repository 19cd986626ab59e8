#include "learning/init/feature_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/init/column_choice.hpp"
#include "learning/init/label_choice.hpp"
#include "learning/init/label_evidence.hpp"
#include "learning/init/tower_choice.hpp"

namespace troupe::internal {
namespace {

/// Beyond so many, as with pixels, an embedding for each number costs more than it gives.
constexpr std::size_t most_bucketed_numbers = 64;

std::size_t count_numeric_columns(const table_sample& sample, const cell_rules& rules,
                                  decimal_style style) {
  return std::ranges::count_if(sample.columns, [&](const sampled_column& column) {
    std::set<std::string_view> words;
    return column.has_texts && std::ranges::all_of(column.cells, [&](const std::string& cell) {
             if (rules.number(cell, style).status > number_status::missing)
               words.insert(cell);
             return words.size() <= most_missing_words;
           });
  });
}

bool reads_any(std::span<const chosen_column> columns) {
  return std::ranges::any_of(columns, [](auto& each) { return !each.features.empty(); });
}

error nothing_to_learn(std::span<const chosen_column> columns) {
  if (columns.empty())
    return bad_input("the table has no column but the label; check data.separator");
  return bad_input("no column is of use to a model; for example, \"{}\" is {}",
                   excerpt(columns.back().title), columns.back().reason);
}

/// For a column that would be left out as useless.
column_choice choose_plainly(const column_profile& column) {
  if (column.words.empty() && !column.ascending.empty())
    return {"a number", {{"number", R"(, "transform": "standardize")"}}};
  return {"a category", {{"id"}}};
}

class feature_chooser {
 public:
  feature_chooser(const table_sample& sample, const reading_keys& given, choice_terms terms,
                  bool retrieves)
      : sample_(sample),
        given_(given),
        terms_(std::move(terms)),
        retrieves_(retrieves),
        style_(sample.style),
        notation_(given.notation) {}

  feature_choice choose() {
    choose_decimal_mark();
    profile_columns();
    choose_labels();
    if (retrieves_)
      inputs_.insert(inputs_.begin(), labels_.front());
    choose_date_order();
    choose_columns();
    add_missing_words();
    choose_dim();
    return std::move(result_);
  }

 private:
  void choose_decimal_mark() {
    if (given_.dialect.decimal)
      return;
    const auto count = [&](decimal_style style) {
      return count_numeric_columns(sample_, given_.cells, style);
    };
    const std::size_t with_point = count(decimal_style::grouped_point);
    const std::size_t with_comma = count(decimal_style::grouped_comma);
    if (std::max(with_point, with_comma) <= count(style_))
      return;
    // `1,200` suits both. Where commas separate the cells, they are seldom the decimal mark.
    const bool is_comma = with_comma > with_point;
    style_ = is_comma ? decimal_style::grouped_comma : decimal_style::grouped_point;
    result_.keys.push_back({"decimal", is_comma ? R"(",")" : R"(".")",
                            is_comma ? "numbers are written like 1.234,5"
                                     : "commas in numbers are taken to group thousands"});
  }

  void profile_columns() {
    cell_rules label_rules = given_.cells;
    if (section no_words = section::parse(R"({"missing": []})"); !terms_.loss.empty())
      label_rules.read(no_words);
    for (const sampled_column& column : sample_.columns) {
      (column.is_label ? labels_ : inputs_)
          .emplace_back(column, column.is_label ? label_rules : given_.cells,
                        column.has_texts ? style_ : decimal_style::point);
    }
  }

  void choose_labels() {
    for (const column_profile& label : std::span{labels_}.first(retrieves_ ? 0 : labels_.size())) {
      result_.labels.push_back(terms_.loss.empty()
                                   ? choose_label(label)
                                   : chosen_label{label.column->title(), label.column->reference(),
                                                  "the label", terms_.loss});
    }
  }

  void choose_date_order() {
    if (notation_.day_first)
      return;
    notation_.day_first = find_day_first(inputs_);
    if (notation_.day_first) {
      result_.keys.push_back({"day_first", fmt::to_string(*notation_.day_first),
                              "some dates can be read in no other way"});
    }
  }

  /// Lists come last, since they may share the keys of any id.
  void choose_columns() {
    const auto numbers = std::ranges::count_if(inputs_, &column_profile::holds_numbers);
    const choice_context context{sample_, labels_.front(), notation_,
                                 std::cmp_less_equal(numbers, most_bucketed_numbers)};
    std::vector<std::optional<column_choice>> choices;
    std::vector<named_id> ids;
    std::vector<std::string> names;
    for (const column_profile& column : inputs_) {
      names.push_back(take_name(column.column->title()));
      choices.push_back(choose_unless_list(column, context));
      if (choices.back() && choices.back()->is_id)
        ids.push_back({&column, names.back()});
    }
    if (retrieves_)
      towers_.emplace(labels_.front(), ids);
    // Lists are spared, since a history is what the user has done so far.
    for (std::size_t place = 0; towers_ && place < inputs_.size(); ++place) {
      if (choices[place] && towers_->leave_out_if_of_pair(inputs_[place], *choices[place]))
        std::erase_if(ids, [&](const named_id& id) { return id.column == &inputs_[place]; });
    }
    for (std::size_t place = 0; place < inputs_.size(); ++place) {
      const column_profile& column = inputs_[place];
      column_choice choice =
          choices[place] ? *choices[place] : *choose_for_lists(column, ids, context);
      if (terms_.keeps_columns && choices[place] && choice.features.empty() &&
          !choice.is_doubtful && !is_weight(column))
        choice = choose_plainly(column);
      if (!choice.features.empty() && !retrieves_)
        hold_to_labels(column, choice);
      add_column(column, names[place], choice);
    }
  }

  bool is_weight(const column_profile& profile) const {
    const auto index = static_cast<std::size_t>(profile.column - sample_.columns.data());
    return !profile.column->is_label && given_.weight &&
           given_.weight->is_same({column_role::weight, profile.column->name, index});
  }

  std::optional<column_choice> choose_unless_list(const column_profile& column,
                                                  const choice_context& context) const {
    if (!column.column->unreadable.empty())
      return column_choice{.reason = "left out: " + column.column->unreadable, .is_doubtful = true};
    if (column.column->is_label)
      return column_choice{.reason = "the item to retrieve", .features = {{"id"}}, .is_id = true};
    if (is_weight(column))
      return column_choice{"each row's weight"};
    if (column.filled_rows() == 0)
      return column_choice{"left out: it is empty"};
    if (column.distinct().size() == 1 && column.missing_rows() == 0)
      return column_choice{"left out: it is the same in every row"};
    if (auto choice = choose_for_times(column, context))
      return choice;
    if (column.holds_numbers())
      return choose_for_numbers(column, context);
    if (auto choice = choose_for_dressed_numbers(column))
      return choice;
    if (choose_for_lists(column, {}, context))
      return std::nullopt;
    return choose_id(column, "a category", context);
  }

  void hold_to_labels(const column_profile& column, column_choice& choice) const {
    for (const column_profile& label : labels_) {
      const std::string name = excerpt(label.column->title());
      const label_relation relation = relation_to_label(column, label);
      if (relation == label_relation::none)
        continue;
      if (relation == label_relation::decides || relation == label_relation::bands ||
          terms_.keeps_columns) {
        choice.reason += fmt::format(
            "; it alone gives {}{}, so remove it unless it is known before the label is",
            relation == label_relation::bands ? "the range of " : "", name);
        choice.is_doubtful = true;
      } else {
        choice = {.reason = relation == label_relation::copies
                                ? "left out: it is a copy of " + name
                                : fmt::format("left out: it is empty or 0 for just one class of "
                                              "{}, and so seems to follow from it",
                                              name),
                  .is_doubtful = true};
        return;
      }
    }
  }

  std::string take_name(const std::string& wanted) {
    std::string name(trim(wanted));
    if (!is_printable(name))
      name = excerpt(name);
    while (!taken_.insert(fold_name(name)).second)
      name += '_';
    return name;
  }

  void add_column(const column_profile& column, const std::string& name,
                  const column_choice& choice) {
    const sampled_column& sampled = *column.column;
    chosen_column chosen{sampled.title(), choice.reason, {}, choice.is_doubtful};
    chosen.describes_item = towers_ && towers_->describes_item(column);
    chosen.is_user = towers_ && towers_->is_user(column);
    for (const feature_draft& draft : choice.features) {
      const std::string own = draft.suffix.empty() ? name : take_name(name + draft.suffix);
      const std::string place = own == sampled.name ? "" : R"(, "column": )" + sampled.reference();
      chosen.features.push_back(
          {own, fmt::format(R"({{"name": {}, "type": "{}"{}{}}})", json_string(own), draft.type,
                            place, draft.options)});
    }
    features_ += choice.features.size();
    if (!choice.missing_words.empty()) {
      chosen.reason +=
          fmt::format("; taken for missing: {}", excerpt(json_list(choice.missing_words)));
      chosen.is_doubtful = true;
    }
    missing_words_.insert(choice.missing_words.begin(), choice.missing_words.end());
    if (choice.orders_rows && result_.order.empty())
      result_.order = sampled.reference();
    result_.columns.push_back(std::move(chosen));
  }

  /// The key replaces the usual words, so it must also list those of them that are in use.
  void add_missing_words() {
    if (missing_words_.empty())
      return;
    for (const column_profile& label : labels_) {
      const auto is_listed = [&](const auto& word) { return missing_words_.contains(word); };
      if (const auto word = std::ranges::find_if(label.words, is_listed);
          word != label.words.end() && !label.holds_numbers() && terms_.loss.empty()) {
        throw bad_input(
            "\"{}\" is a class of the label, but stands for a missing number in another column; "
            "leave those cells empty",
            excerpt(*word));
      }
    }
    const std::string reason =
        fmt::format("\"{}\" stands among numbers or times", excerpt(*missing_words_.begin()));
    for (const sampled_column& column : sample_.columns) {
      for (const std::string& cell : column.cells) {
        if (!cell.empty() && given_.cells.is_missing(cell, style_))
          missing_words_.insert(cell);
      }
    }
    const std::vector<std::string> words(missing_words_.begin(), missing_words_.end());
    result_.keys.push_back({"missing", json_list(words), reason});
  }

  /// The cost of crossing embeddings grows with the square of their total width.
  void choose_dim() {
    if (retrieves_ || features_ <= 24)
      return;
    result_.dim = features_ <= 64 ? 8 : 4;
  }

  const table_sample& sample_;
  const reading_keys& given_;
  choice_terms terms_;
  bool retrieves_;
  decimal_style style_;
  cell_notation notation_;
  std::vector<column_profile> labels_;
  std::vector<column_profile> inputs_;
  std::optional<tower_choice> towers_;
  /// The names of features, folded, and those that none may have.
  std::set<std::string> taken_{"numeric", "categorical"};
  std::set<std::string> missing_words_;
  std::size_t features_ = 0;
  feature_choice result_;
};

}  // namespace

feature_choice choose_features(const table_sample& sample, const reading_keys& given,
                               const choice_terms& terms, bool retrieves) {
  feature_choice choice = feature_chooser(sample, given, terms, retrieves).choose();
  if (!reads_any(choice.columns) && !terms.loss.empty())
    choice = feature_chooser(sample, given, {terms.loss, true}, retrieves).choose();
  if (const auto inputs = std::span{choice.columns}.subspan(retrieves ? 1 : 0); !reads_any(inputs))
    throw nothing_to_learn(inputs);
  return choice;
}

}  // namespace troupe::internal
