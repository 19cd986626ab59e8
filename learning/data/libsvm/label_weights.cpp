#include "learning/data/libsvm/label_weights.hpp"

#include <set>

#include "config/names.hpp"
#include "learning/data/libsvm/feature_parser.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_judged_lines = 256;

/// What the first words with a colon, the *heads*, say of themselves.
struct head_evidence {
  void add(std::string_view line, const label_map& labels) {
    const std::string_view head = take_word(line);
    const std::size_t colon = head.find(':');
    if (colon == std::string_view::npos || head.starts_with("qid:")) {
      has_plain_label = has_plain_label || (colon == std::string_view::npos && !head.empty());
      return;
    }
    const std::string_view name = head.substr(0, colon);
    names.insert(name);
    example = example.empty() ? head : example;
    all_are_ones = all_are_ones && parse_number(head.substr(colon + 1), {}).value == 1;
    const bool has_classes = labels.has_classes() && labels.is_settled();
    has_no_class =
        has_no_class || (has_classes && !labels.find(labels.read(name, parse_number(name, {}))));
    std::uint64_t index = 0;
    has_no_index = has_no_index || !parse_index(name, index);
    add_order(index, line);
  }

  void add_order(std::uint64_t index, std::string_view rest) {
    bool is_first = true;
    for (std::string_view word = take_word(rest); !word.empty(); word = take_word(rest)) {
      const std::uint64_t before = index;
      // A query's id follows a label, and never a feature.
      if (!parse_index(word.substr(0, word.find(':')), index)) {
        has_no_index = has_no_index || (is_first && word.starts_with("qid:"));
        continue;
      }
      (is_first ? head_is_out_of_order : rest_is_out_of_order) |= index <= before;
      is_first = false;
    }
  }

  bool cannot_be_features() const {
    return has_plain_label || has_no_index || (head_is_out_of_order && !rest_is_out_of_order);
  }

  std::set<std::string_view> names;
  std::string_view example;
  bool all_are_ones = true;
  bool has_plain_label = false;
  bool has_no_class = false;
  bool has_no_index = false;
  bool head_is_out_of_order = false;
  bool rest_is_out_of_order = false;
};

}  // namespace

bool finds_label_weights(text_file& file, const line_expectation& expected) {
  head_evidence heads;
  std::string_view text = file.sample();
  for (std::size_t count = 0; !text.empty() && count < most_judged_lines; ++count) {
    const record line = *first_record(text, true, {});
    text.remove_prefix(line.stride);
    heads.add(line.text.substr(0, line.text.find(expected.comment)), expected.labels);
  }
  if (heads.names.empty())
    return expected.labelled || heads.has_plain_label;
  if (heads.has_no_class && !expected.labelled)
    return false;
  if (heads.cannot_be_features())
    return true;
  // Indicators, and dense rows that all begin with one index, are how features look.
  if (heads.all_are_ones || (heads.names.size() == 1 && !expected.had_weights))
    return false;
  if (expected.labels.kind() == label_kind::binary && (expected.labelled || expected.had_weights))
    return true;
  if (!expected.labels.has_classes() && !expected.labelled && !expected.had_weights)
    return false;
  throw bad_input(
      "{}: it is ambiguous whether a first word such as \"{}\" is a label and its weight, or a "
      "feature; set data.label_weights to true or false",
      file.name(), excerpt(heads.example));
}

}  // namespace troupe::internal
