#include "learning/data/features/quantile_sketch.hpp"

#include <algorithm>
#include <utility>

namespace troupe::internal {

void quantile_sketch::add(double value) {
  recent_.push_back(value);
  if (recent_.size() >= most_exact_ / 4)
    merge_recent();
}

void quantile_sketch::merge_recent() {
  std::ranges::sort(recent_);
  std::vector<counted_value> merged;
  merged.reserve(counted_.size() + recent_.size());
  auto earlier = counted_.begin();
  for (const double value : recent_) {
    while (earlier != counted_.end() && earlier->value <= value)
      merged.push_back(*earlier++);
    if (merged.empty() || merged.back().value != value)
      merged.push_back({value});
    ++merged.back().count;
  }
  merged.insert(merged.end(), earlier, counted_.end());
  counted_ = std::move(merged);
  total_ += recent_.size();
  recent_.clear();
  if (counted_.size() > most_exact_)
    thin_out();
}

void quantile_sketch::thin_out() {
  // Any two neighbours that are left count for more than this, so at most two thirds are left.
  const std::uint64_t most_count = 3 * total_ / most_exact_;
  std::size_t last = 0;
  for (std::size_t next = 1; next < counted_.size(); ++next) {
    counted_value& kept = counted_[last];
    const counted_value other = counted_[next];
    if (kept.count + other.count > most_count) {
      counted_[++last] = other;
      continue;
    }
    // The commoner value stands for both, and equals take turns so that nothing drifts.
    if (other.count > kept.count || (other.count == kept.count && last % 2 == 1))
      kept.value = other.value;
    kept.count += other.count;
  }
  counted_.resize(last + 1);
}

std::vector<double> quantile_sketch::cuts(std::uint32_t parts) {
  merge_recent();
  std::vector<double> found;
  auto holder = counted_.begin();
  std::uint64_t before = 0;
  for (std::uint64_t part = 1; part < parts && total_ > 0; ++part) {
    const std::uint64_t rank = (total_ - 1) * part / parts;
    const double share = static_cast<double>((total_ - 1) * part % parts) / parts;
    while (before + holder->count <= rank)
      before += holder++->count;
    const bool is_between = share > 0 && rank + 1 == before + holder->count;
    const double low = holder->value;
    const double high = is_between ? holder[1].value : low;
    const double cut = share < 0.5 ? low + (high - low) * share : high - (high - low) * (1 - share);
    if (found.empty() || cut > found.back())
      found.push_back(cut);
  }
  return found;
}

}  // namespace troupe::internal
