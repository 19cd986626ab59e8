#include "learning/net/metrics/group_ranking.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <tuple>

#include "config/job.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

/// One metric at one K, over the groups of one head.
struct mean_over_groups {
  const metric_type* type = nullptr;
  std::uint32_t cutoff = 0;
  double sum = 0;
  double weight = 0;
};

std::vector<mean_over_groups> list_grouped_means(std::span<const std::uint32_t> cutoffs) {
  std::vector<mean_over_groups> means;
  for (const metric_type& type : metric_types()) {
    if (type.from_group == nullptr)
      continue;
    if (!type.has_cutoff) {
      means.push_back({&type});
      continue;
    }
    for (const std::uint32_t cutoff : cutoffs)
      means.push_back({&type, cutoff});
  }
  return means;
}

void add_group(std::span<const ranked_row> descending, std::span<mean_over_groups> means) {
  double weight = 0;
  for (const ranked_row& row : descending)
    weight += row.weight;
  weight /= static_cast<double>(descending.size());
  for (mean_over_groups& mean : means) {
    if (const std::optional<double> value = mean.type->from_group(descending, mean.cutoff)) {
      mean.sum += weight * *value;
      mean.weight += weight;
    }
  }
}

bool share_group(const ranked_row& one, const ranked_row& other) {
  return one.head == other.head && one.group == other.group;
}

}  // namespace

std::vector<std::uint32_t> settle_cutoffs(std::vector<std::uint32_t> asked) {
  if (asked.empty())
    return {usual_cutoff};
  std::ranges::sort(asked);
  asked.erase(std::unique(asked.begin(), asked.end()), asked.end());
  return asked;
}

void group_ranking::add(std::span<const ranked_row> rows) {
  for (const ranked_row& row : rows) {
    if (row.group == 0)
      continue;
    buckets_.resize(bucket_count);
    // Keys are hashes, so any of their bits deal evenly.
    auto& [held, spilled] = buckets_[row.group % bucket_count];
    held.push_back(row);
    if (held.size() < rows_held_)
      continue;
    spilled.push_back(
        file_.write({reinterpret_cast<const char*>(held.data()), std::span(held).size_bytes()}));
    held.clear();
  }
}

std::vector<ranked_row> group_ranking::sorted_rows(const bucket& from) const {
  std::vector<ranked_row> rows = from.held;
  rows.resize(from.held.size() + from.spilled.size() * rows_held_);
  std::string bytes;
  for (std::size_t piece = 0; piece < from.spilled.size(); ++piece) {
    bytes.clear();
    file_.read(from.spilled[piece], bytes);
    const auto room = std::as_writable_bytes(
        std::span(rows).subspan(from.held.size() + piece * rows_held_, rows_held_));
    std::memcpy(room.data(), bytes.data(), std::min(room.size(), bytes.size()));
  }
  // Labels and weights order the ties, so that every sum has one order.
  std::sort(rows.begin(), rows.end(), [](const ranked_row& left, const ranked_row& right) {
    if (left.group != right.group && left.head == right.head)
      return left.group < right.group;
    return std::tie(left.head, right.prediction, left.label, left.weight) <
           std::tie(right.head, left.prediction, right.label, right.weight);
  });
  return rows;
}

std::vector<ranked_metric> group_ranking::metrics(std::span<const std::uint32_t> cutoffs) const {
  const std::vector<mean_over_groups> empty = list_grouped_means(cutoffs);
  std::map<std::uint32_t, std::vector<mean_over_groups>> by_head;
  for (const bucket& each : buckets_) {
    for_each_run(sorted_rows(each), share_group,
                 [&](std::size_t /*place*/, std::span<const ranked_row> group) {
                   add_group(group, by_head.try_emplace(group.front().head, empty).first->second);
                 });
  }
  std::vector<ranked_metric> found;
  for (const auto& [head, means] : by_head) {
    for (const mean_over_groups& mean : means) {
      if (mean.weight > 0)
        found.push_back({head, name_at(*mean.type, mean.cutoff), mean.sum / mean.weight});
    }
  }
  return found;
}

}  // namespace troupe::internal
