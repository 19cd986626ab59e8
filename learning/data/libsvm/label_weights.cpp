#include "learning/data/libsvm/label_weights.hpp"

#include <optional>
#include <set>

#include "config/names.hpp"
#include "learning/data/libsvm/feature_parser.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_examined_lines = 256;

/// What the first words that have a colon, the *heads*, say of themselves.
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
    const bool has_classes = labels.has_classes() && labels.is_fitted();
    has_no_class =
        has_no_class || (has_classes && !labels.find(labels.read(name, parse_number(name, {}))));
    std::uint64_t index = 0;
    has_no_index = has_no_index || !parse_index(name, index);
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line))
      is_repeated = is_repeated || word.starts_with(head.substr(0, colon + 1));
  }

  std::set<std::string_view> names;
  std::string_view example;
  bool all_are_ones = true;
  bool has_plain_label = false;
  bool has_no_class = false;
  bool has_no_index = false;
  /// Whether a line has its head's index again, as features seldom do.
  bool is_repeated = false;
};

/// Nothing if that cannot be told.
std::optional<bool> are_labels(const head_evidence& heads, const line_expectation& expected) {
  if (heads.has_no_class && !expected.labelled)
    return false;
  if (heads.has_no_index)
    return true;
  // Nobody writes a weight of 1 throughout.
  if (heads.all_are_ones)
    return false;
  const bool may_be_any_number = !expected.labelled && !expected.labels.has_classes();
  if (heads.is_repeated && !may_be_any_number)
    return true;
  if (expected.labelled && heads.names.size() > 1 &&
      (heads.has_plain_label || expected.labels.kind() == label_kind::binary))
    return true;
  // Dense rows all begin with one index.
  const bool look_like_features = heads.names.size() == 1 || may_be_any_number;
  if (look_like_features && !heads.is_repeated && !heads.has_plain_label && !expected.had_weights)
    return false;
  return std::nullopt;
}

}  // namespace

bool finds_label_weights(text_file& file, const line_expectation& expected) {
  head_evidence heads;
  std::string_view text = file.sample();
  for (std::size_t count = 0; !text.empty() && count < most_examined_lines; ++count) {
    const record line = *first_record(text, true, {});
    text.remove_prefix(line.stride);
    heads.add(line.text.substr(0, line.text.find(expected.comment)), expected.labels);
  }
  if (const auto verdict = are_labels(heads, expected))
    return *verdict;
  throw bad_input(
      "{}: it is ambiguous whether a first word such as \"{}\" is a label and its weight, or a "
      "feature; set data.label_weights to true or false",
      file.name(), excerpt(heads.example));
}

}  // namespace troupe::internal
