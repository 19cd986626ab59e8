#include "learning/data/libsvm/index_base.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace troupe::internal {
namespace {

constexpr std::string_view counts_key = "index_counts";

/// The log of the odds, from the smaller of the two samples, at which a shift is believed.
constexpr double convincing_evidence = 30;

class base_audit final : public file_audit {
 public:
  base_audit(const index_counts& training, std::optional<bool> zero_based, std::string_view set)
      : training_(training), zero_based_(zero_based), set_(set) {}

  void observe(const parsed_row& row) override { seen_.add(row.features); }

  std::string finding() const override {
    const bool training_has_zero = zero_based_.value_or(training_.counts[0] > 0);
    // So few indices may be a selection of rows.
    const bool are_few = std::ssize(seen_.counts) - std::ranges::count(seen_.counts, 0) < 3;
    if (are_few || (training_has_zero && seen_.counts[0] > 0) ||
        evidence_of_shift(training_has_zero ? -1 : 1) < convincing_evidence)
      return {};
    return fmt::format(
        "its indices seem to count from {:d}, but those of the earlier training data from {:d}, so "
        "each feature would be read as its neighbour; {}",
        training_has_zero, !training_has_zero, remedy(training_has_zero));
  }

 private:
  /// `shift` takes one of this file's indices to the training data's.
  double evidence_of_shift(int shift) const {
    const auto log_count = [&](std::size_t index) {
      const bool is_counted = index < training_.counts.size();
      return std::log(0.5 + (is_counted ? static_cast<double>(training_.counts[index]) : 0));
    };
    double evidence = 0;
    for (std::size_t index = 0; index + 1 < seen_.counts.size(); ++index) {
      evidence +=
          static_cast<double>(seen_.counts[index]) * (log_count(index + shift) - log_count(index));
    }
    return evidence * static_cast<double>(std::min(training_.total, seen_.total)) /
           static_cast<double>(std::max<std::uint64_t>(seen_.total, 1));
  }

  std::string remedy(bool training_has_zero) const {
    if (set_.empty())
      return fmt::format("if so, give --set data.zero_based={}, and otherwise {}",
                         !training_has_zero, training_has_zero);
    if (set_ == "train")
      return "give the files of one job the same numbering, and say which in data.zero_based";
    return fmt::format(
        R"(say how each set counts in data.zero_based, as in {{"train": {}, "{}": {}}})",
        training_has_zero, set_, !training_has_zero);
  }

  index_counts training_;
  std::optional<bool> zero_based_;
  std::string set_;
  index_counts seen_;
};

}  // namespace

index_counts index_counts::from_saved(section& saved) {
  index_counts result;
  std::vector<section> items = saved.items(counts_key);
  if (items.size() > result.counts.size())
    throw saved.refuse(counts_key, "has too many counts");
  for (std::size_t index = 0; index < items.size(); ++index) {
    result.counts[index] = items[index].integer({}, {0, std::int64_t{1} << 56U});
    result.total += result.counts[index];
  }
  return result;
}

std::string index_counts::to_json() const {
  std::span<const std::uint64_t> used = counts;
  while (!used.empty() && used.back() == 0)
    used = used.first(used.size() - 1);
  return fmt::format(R"(,"{}":[{}])", counts_key, fmt::join(used, ","));
}

void index_counts::add(std::span<const key_entry> features) {
  for (const key_entry& entry : features) {
    // Index 0 shows the base even without a value.
    if (entry.key < counts.size() && (entry.value != 0 || entry.key == 0)) {
      ++counts[entry.key];
      ++total;
    }
  }
}

std::unique_ptr<file_audit> make_base_audit(const index_counts& training,
                                            std::optional<bool> zero_based, std::string_view set) {
  return std::make_unique<base_audit>(training, zero_based, set);
}

}  // namespace troupe::internal
