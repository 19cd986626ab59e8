#include "learning/data/table/spelling_audit.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t widest_padding = 20;
constexpr std::size_t longest_respelt = 256;

struct respelling {
  std::string text;
  /// What differs.
  std::string_view change;
};

/// What spreadsheets, databases and Python make of a value, and undo.
std::vector<std::string> other_notations(std::string_view text) {
  std::vector<std::string> others{fmt::format("'{}", text), fmt::format("'{}'", text),
                                  fmt::format("b'{}'", text), fmt::format("=\"{}\"", text)};
  if (const std::size_t open = text.find_first_of("'\""); open <= 1 && open + 2 < text.size())
    others.emplace_back(
        text.substr(open + 1, text.size() - open - (text.back() == text[open] ? 2 : 1)));
  if (text == "1" || text == "t" || text == "0" || text == "f")
    others.emplace_back(text == "1" || text == "t" ? "true" : "false");
  if (const auto truth = boolean_in(text))
    others.insert(others.end(), {*truth ? "1" : "0", *truth ? "t" : "f"});
  if (text.find_first_not_of("+0123456789.,") != std::string_view::npos)
    return others;
  others.push_back(text.front() == '+' ? std::string(text.substr(1)) : fmt::format("+{}", text));
  std::erase(others.emplace_back(text), ',');
  if (std::ranges::count(text, '.') == 1) {
    others.push_back(fmt::format("{}0", text));
    others.emplace_back(text.substr(0, text.find_last_not_of('0') + 1));
  }
  return others;
}

/// Calls `is_known` with other spellings of `text`, and returns the first that it takes.
template <class IsKnown>
std::optional<respelling> find_respelling(std::string_view text, IsKnown is_known) {
  if (std::ranges::all_of(text, absl::ascii_isxdigit)) {
    std::string padded(text.substr(std::min(text.find_first_not_of('0'), text.size() - 1)));
    for (; padded.size() <= widest_padding; padded.insert(0, "0")) {
      if (is_known(padded))
        return respelling{padded, "leading zeros"};
    }
  }
  for (const letter_case wanted :
       {letter_case::lower, letter_case::upper, letter_case::first_upper, letter_case::each_word}) {
    if (std::string other = in_case(text, wanted); other != text && is_known(other))
      return respelling{std::move(other), "letter case"};
  }
  for (std::string& other : other_notations(text)) {
    if (!other.empty() && is_known(other))
      return respelling{std::move(other), "notation"};
  }
  return std::nullopt;
}

class spelling_audit final : public file_audit {
 public:
  spelling_audit(const feature_set& features, key_lookup knows_key)
      : knows_key_(std::move(knows_key)) {
    for (const auto& each : features.all()) {
      columns_.push_back(
          {each->columns().empty() ? "" : each->columns().front().title(), each->place().seed});
    }
  }

  bool reads_words() const override { return false; }

  void observe(const extracted_rows& rows, std::size_t row) override {
    for (const key_text& sampled : rows.key_texts_of(row)) {
      const std::string_view text = sampled.text;
      if (text.empty() || text.size() > longest_respelt)
        continue;
      spelling_counts& seen = columns_[sampled.feature];
      const auto is_known = [&](std::string_view each) {
        return knows_key_(hash_key(each, seen.seed));
      };
      ++seen.all;
      if (is_known(text))
        continue;
      ++seen.unknown;
      if (auto other = find_respelling(text, is_known); other && seen.respelt++ == 0) {
        seen.example = text;
        seen.known = std::move(*other);
      }
    }
  }

  std::string finding() const override {
    const auto found = std::ranges::find_if(columns_, &spelling_counts::is_respelt);
    if (found == columns_.end())
      return {};
    return fmt::format(
        "column \"{}\" is spelt otherwise than in training, in its {}: it has \"{}\" where "
        "training had \"{}\". That makes about {:.0f}% of its values unknown, so write them as in "
        "training. If they are other values indeed, set data.check_spelling to false",
        excerpt(found->title), found->known.change, excerpt(found->example),
        excerpt(found->known.text),
        100.0 * static_cast<double>(found->respelt) / static_cast<double>(found->all));
  }

 private:
  /// Of one column's values that are not missing.
  struct spelling_counts {
    /// A stray typo is no change of spelling. Nor is an id that is near another by chance.
    bool is_respelt() const {
      const bool are_many =
          (respelt >= 3 && 20 * respelt >= all) || (respelt > 0 && respelt == all);
      return are_many &&
             (2 * respelt >= unknown || (respelt >= 8 && respelt > 4 * (all - unknown)));
    }

    std::string title;
    std::uint64_t seed = 0;
    std::uint64_t all = 0;
    std::uint64_t unknown = 0;
    std::uint64_t respelt = 0;
    std::string example;
    respelling known;
  };

  key_lookup knows_key_;
  std::vector<spelling_counts> columns_;
};

}  // namespace

std::unique_ptr<file_audit> make_spelling_audit(const feature_set& features, key_lookup knows_key) {
  return std::make_unique<spelling_audit>(features, std::move(knows_key));
}

}  // namespace troupe::internal
