#include "learning/tables/balance_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

/// Far more than are shown, so that a key which is heavy in the long run is not lost early.
constexpr std::size_t heavy_keys_kept = 1024;

/// Only a bad verdict needs the sums, so until then they are made just to bound the list.
constexpr std::size_t heavy_keys_listed = 32 * heavy_keys_kept;

std::uint64_t total_of(std::span<const std::uint64_t> bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), std::uint64_t{0});
}

void add_to(std::vector<std::uint64_t>& sums, std::span<const std::uint64_t> bytes) {
  sums.resize(bytes.size());
  std::transform(sums.begin(), sums.end(), bytes.begin(), sums.begin(), std::plus<>{});
}

/// A quotient rounds to the same double as the decimal that equals it, which a product need not.
double quotient(std::uint64_t dividend, std::uint64_t divisor) {
  return static_cast<double>(dividend) / static_cast<double>(divisor);
}

/// Adds up each key's bytes, under the field in which it came first.
void sum_and_keep_heaviest(std::vector<heavy_key>& keys, std::size_t count) {
  std::ranges::stable_sort(keys, {}, [](const heavy_key& each) {
    return std::pair{each.lookup, each.key};
  });
  std::vector<heavy_key> sums;
  for (const heavy_key& each : keys) {
    if (!sums.empty() && sums.back().lookup == each.lookup && sums.back().key == each.key)
      sums.back().bytes += each.bytes;
    else
      sums.push_back(each);
  }
  keep_heaviest(sums, count);
  keys = std::move(sums);
}

}  // namespace

void keep_heaviest(std::vector<heavy_key>& keys, std::size_t count) {
  const auto kept = keys.begin() + static_cast<std::ptrdiff_t>(std::min(count, keys.size()));
  std::partial_sort(keys.begin(), kept, keys.end(), [](const auto& left, const auto& right) {
    return std::tie(right.bytes, left.lookup, left.key) <
           std::tie(left.bytes, right.lookup, right.key);
  });
  keys.erase(kept, keys.end());
}

bool is_balanced(std::span<const std::uint64_t> bytes_by_server, double degree) {
  const std::uint64_t total = total_of(bytes_by_server);
  return std::all_of(bytes_by_server.begin(), bytes_by_server.end(), [&](std::uint64_t bytes) {
    const std::uint64_t scaled = bytes * bytes_by_server.size();
    return bytes > 0 && quotient(scaled, total) <= degree && quotient(total, scaled) <= degree;
  });
}

balance_check::balance_check(balance_spec settings, std::uint32_t servers, std::uint64_t parts,
                             key_namer name)
    : settings_(settings), parts_(parts), name_(std::move(name)), bytes_by_server_(servers) {}

std::optional<std::string> balance_check::add(std::uint64_t step, const sparse_load& part) {
  if (has_verdict())
    return std::nullopt;
  partial_batch& growing = partial_[step];
  add_to(growing.bytes_by_server, part.bytes_by_server);
  growing.heaviest.insert(growing.heaviest.end(), part.heaviest.begin(), part.heaviest.end());
  if (++growing.parts < parts_)
    return std::nullopt;
  const partial_batch whole = std::move(partial_.extract(step).mapped());
  if (total_of(whole.bytes_by_server) == 0)
    return std::nullopt;

  const bool balanced = is_balanced(whole.bytes_by_server, settings_.degree);
  ++counted_;
  unbalanced_ += balanced ? 0 : 1;
  add_to(bytes_by_server_, whole.bytes_by_server);
  count_keys(whole.heaviest);
  return fmt::format("step {}: sparse bytes by server [{}], {}", step,
                     fmt::join(whole.bytes_by_server, ", "), balanced ? "balanced" : "unbalanced");
}

void balance_check::count_keys(std::span<const heavy_key> keys) {
  heaviest_.insert(heaviest_.end(), keys.begin(), keys.end());
  if (heaviest_.size() > heavy_keys_listed)
    sum_and_keep_heaviest(heaviest_, heavy_keys_kept);
}

std::optional<std::string> balance_check::bad_verdict() const {
  if (!has_verdict() || quotient(unbalanced_, counted_) <= settings_.ratio)
    return std::nullopt;
  const std::uint64_t total = total_of(bytes_by_server_);
  const auto servers = static_cast<std::uint32_t>(bytes_by_server_.size());
  std::string text = fmt::format(
      "the sparse load is unbalanced: in {} of {} batches a server got more than {} times the "
      "mean, or less than the mean over {}. Drop or cross the columns whose values dominate, use "
      "fewer servers, or change train.balance_check\n  bytes by server:",
      unbalanced_, counted_, settings_.degree, settings_.degree);
  for (std::uint32_t server = 0; server < servers; ++server)
    text += fmt::format("\n    server {}: {} ({:.1f}%)", server, bytes_by_server_[server],
                        100 * quotient(bytes_by_server_[server], total));
  text += "\n  heaviest keys:";
  std::vector<heavy_key> shown = heaviest_;
  sum_and_keep_heaviest(shown, heavy_keys_shown);
  for (const heavy_key& heavy : shown)
    text += fmt::format("\n    key {} of {}, on server {}: at least {} ({:.1f}%)", heavy.key,
                        name_(heavy), server_of_shard(shard_of(heavy.key), servers), heavy.bytes,
                        100 * quotient(heavy.bytes, total));
  return text;
}

}  // namespace troupe::internal
