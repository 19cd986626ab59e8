#include "learning/data/libsvm/index_base.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "learning/data/libsvm/entry_words.hpp"

namespace troupe::internal {
namespace {

namespace base_keys {
constexpr boolean_option all_sets{"zero_based", "", optional_key};
constexpr boolean_option train{"train", "Of the training files.", optional_key};
constexpr boolean_option validation{"validation", "Of the validation files.", optional_key};
constexpr boolean_option test{"test", "Of the test files.", optional_key};
constexpr object_option each_set{"", "The same for each set.", {train, validation, test}};
}  // namespace base_keys

constexpr std::string_view usage_key = "indices";

/// An index that has occurred this often would not be absent by chance.
constexpr std::uint64_t common_count = 20;

class base_audit final : public file_audit {
 public:
  base_audit(const index_usage& training, std::optional<bool> zero_based, std::string_view set)
      : training_(training), from_zero_(zero_based.value_or(training.may_have(0))), set_(set) {}

  void observe(const extracted_rows& rows, std::size_t row) override {
    seen_.add(rows.words_of(row));
  }

  std::string finding() const override {
    if (!fits_shifted() || (fits_as_it_is() && !lacks_zero_oddly()))
      return {};
    return fmt::format(
        "its indices may count from {:d}, where those of the earlier training data count from "
        "{:d}, and each feature would then be read as its neighbour; {}",
        from_zero_, !from_zero_, remedy());
  }

 private:
  /// Whether, in the other numbering, it has most of the training data's indices and no others.
  bool fits_shifted() const {
    const std::uint64_t shift = from_zero_ ? UINT64_MAX : 1;
    std::size_t met = 0;
    for (std::uint64_t index = 0; index < index_usage::counted; ++index) {
      if (seen_.may_have(index) && !training_.may_have(index + shift))
        return false;
      met += seen_.may_have(index) ? 1 : 0;
    }
    const std::size_t all = index_usage::counted - std::ranges::count(training_.counts, 0);
    return met >= 3 && 4 * met >= 3 * all && seen_.may_have(from_zero_ ? 1 : 0);
  }

  bool fits_as_it_is() const {
    for (std::uint64_t index = 0; index < index_usage::counted; ++index) {
      if (seen_.may_have(index) && !training_.may_have(index))
        return false;
    }
    return seen_.greatest != training_.greatest + 1;
  }

  /// Whether most indices are common, yet neither the first nor the last that training had is.
  bool lacks_zero_oddly() const {
    const auto common =
        std::ranges::count_if(seen_.counts, [](auto count) { return count >= common_count; });
    const std::uint64_t last = training_.greatest;
    return 2 * common >= std::ssize(seen_.counts) - std::ranges::count(seen_.counts, 0) &&
           (last >= index_usage::counted || seen_.counts[last] < common_count);
  }

  std::string remedy() const {
    if (set_.empty())
      return "if it counts from 1, give --set data.zero_based=false, and if from 0, true";
    if (set_ == "train")
      return "give the files of one job the same numbering, and say which in data.zero_based";
    return fmt::format(
        R"(if so, set data.zero_based to {{"train": {0}, "{1}": {2}}}, and otherwise to {0})",
        from_zero_, set_, !from_zero_);
  }

  index_usage training_;
  bool from_zero_;
  std::string set_;
  index_usage seen_;
};

}  // namespace

constinit const either_option zero_based_option{
    base_keys::all_sets.key,
    "Whether indices count from 0. By default they do if a training file uses index 0.",
    {base_keys::all_sets, base_keys::each_set},
    optional_key};

void given_bases::read(section& options) {
  const bool is_by_set = options.holds_object(zero_based_option);
  section sets = is_by_set ? options.child(zero_based_option) : section();
  for (const boolean_option* set : {&base_keys::train, &base_keys::validation, &base_keys::test}) {
    if (const auto base = is_by_set ? set->find(sets) : base_keys::all_sets.find(options))
      by_set_.emplace(set->key, *base);
  }
  sets.finish();
}

void given_bases::read_for_scoring(section& settings) {
  if (const auto base = base_keys::all_sets.find(settings))
    by_set_[""] = *base;
}

std::optional<bool> given_bases::of(std::string_view set) const {
  const auto found = by_set_.find(set);
  return found == by_set_.end() ? std::nullopt : std::optional{found->second};
}

index_usage index_usage::from_saved(section& saved) {
  index_usage result;
  if (!saved.has(usage_key))
    return result;
  section usage = saved.child(usage_key);
  const std::string present = usage.text("present");
  if (present.size() > counted || present.find_first_not_of("01") != std::string::npos ||
      !parse_index(usage.text("greatest"), result.greatest))
    throw usage.refuse({}, "does not say which indices occur");
  usage.finish();
  std::ranges::transform(present, result.counts.begin(), [](char digit) { return digit - '0'; });
  return result;
}

std::string index_usage::to_json() const {
  std::string present;
  for (const std::uint64_t count : counts)
    present += count > 0 ? '1' : '0';
  present.erase(present.find_last_of('1') + 1);
  return fmt::format(R"(,"{}":{{"present":"{}","greatest":"{}"}})", usage_key, present, greatest);
}

void index_usage::add(row_words words) {
  for_each_entry(words, [this](const key_entry& entry) {
    // Index 0 shows the base even without a value.
    if (entry.value == 0 && entry.key != 0)
      return;
    greatest = std::max(greatest, entry.key);
    if (entry.key < counted)
      ++counts[entry.key];
  });
}

std::unique_ptr<file_audit> make_base_audit(const index_usage& training,
                                            std::optional<bool> zero_based, std::string_view set) {
  return std::make_unique<base_audit>(training, zero_based, set);
}

}  // namespace troupe::internal
