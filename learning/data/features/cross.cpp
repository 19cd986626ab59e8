#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/features/feature.hpp"
#include "learning/data/features/transform_types.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_crossed = 8;

constexpr list_option cross_of_option{"of",
                                      "The features with keys that it combines.",
                                      any_text,
                                      presence::required,
                                      {.length = {2, most_crossed}}};

class cross_feature final : public feature {
 public:
  cross_feature(feature_origin origin, section& options)
      : feature(std::move(origin)), names_(options.texts(cross_of_option)) {
    read_table_options(options);
    if (names_.size() < 2 || names_.size() > most_crossed)
      throw options.refuse(cross_of_option,
                           fmt::format("expected a list of 2 to {} features", most_crossed));
  }

  feature_kind kind() const override { return feature_kind::field; }
  std::size_t word_count() const override { return 0; }
  std::vector<const feature*> members() const override { return members_; }
  std::string describe() const override { return "a key for each " + meaning(); }

  void link(const finder& find) override {
    std::vector<const feature*> found;
    for (const std::string& each : names_) {
      const std::vector<const feature*> more = find(cross_of_option, each).members();
      if (more.empty()) {
        throw bad_input("{}.of: \"{}\" is a cross, so it must come before this one", path(),
                        excerpt(each));
      }
      found.insert(found.end(), more.begin(), more.end());
    }
    if (found.size() > most_crossed)
      throw bad_input("{}.of: combines more than {} features in all", path(), most_crossed);
    members_ = std::move(found);
  }

  /// It has no words, but its lists must not multiply beyond the limit.
  void extract(extraction& rows) const override {
    const auto list = std::ranges::find_if(members_, &feature::has_list);
    if (list == members_.end())
      return;
    rows.for_each_row(rows.first_input + (*list)->place().input, [&](std::size_t row) {
      if (key_count(rows.fixed_of(row)) > most_list_values) {
        throw cell_problem{
            fmt::format("the cross \"{}\" would have more than the limit of {} keys; shorten its "
                        "lists",
                        excerpt(name()), most_list_values)};
      }
    });
  }

  std::size_t key_count(row_words words) const override {
    std::size_t count = 1;
    for (const feature* member : members_)
      count = std::min(count * member->key_count(words), most_list_values + 1);
    return count;
  }

  void add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const override {
    thread_local std::vector<key_entry> given;
    given.clear();
    std::array<range, most_crossed> parts{};
    std::size_t count = 1;
    for (std::size_t member = 0; member < members_.size(); ++member) {
      parts[member].first = given.size();
      members_[member]->add_keys(words, 0, given);
      count *= parts[member].count = given.size() - parts[member].first;
    }
    std::array<std::uint64_t, most_crossed> keys{};
    for (std::size_t combination = 0; combination < count; ++combination) {
      double value = 1;
      for (std::size_t member = members_.size(), rest = combination; member-- > 0;) {
        const key_entry& entry = given[parts[member].first + rest % parts[member].count];
        rest /= parts[member].count;
        keys[member] = entry.key;
        value = std::clamp(value * entry.value, -largest_float, largest_float);
      }
      out.push_back({hash_words(std::span{keys}.first(members_.size()), place().seed),
                     static_cast<float>(value), field});
    }
  }

  bool is_missing(row_words words) const override {
    return std::ranges::any_of(members_, [&](auto* member) { return member->is_missing(words); });
  }

  std::string meaning() const override {
    std::vector<std::string> parts;
    for (const feature* member : members_) {
      const std::string own = member->meaning();
      parts.push_back(fold_name(member->name()) + (own.empty() ? "" : " (" + own + ")"));
    }
    return fmt::format("{}", fmt::join(parts, " x "));
  }

  std::string show(row_words words, std::span<const key_text> texts) const override {
    std::vector<std::string> parts;
    for (const feature* member : members_)
      parts.push_back(member->show(words, texts));
    return fmt::format("{}", fmt::join(parts, " x "));
  }

 private:
  std::string options_json() const override {
    std::vector<std::string> folded;
    for (const std::string& each : names_)
      folded.push_back(fold_name(each));
    return R"(,"of":)" + json_list(folded);
  }

  std::vector<std::string> names_;
  std::vector<const feature*> members_;
};

}  // namespace

feature_type cross_feature_type() {
  return {.name = "cross",
          .description = "A key for each combination of other features' keys.",
          .options = {cross_of_option, feature_table_options},
          .make = make_feature<cross_feature>};
}

}  // namespace troupe::internal
