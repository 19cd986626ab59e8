#include "learning/data/scan/peer_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <utility>

#include "config/units.hpp"
#include "learning/base/checksum.hpp"
#include "learning/base/unique_id.hpp"

namespace troupe::internal {
namespace {

constexpr std::chrono::milliseconds between_looks{20};

}  // namespace

peer_watch::peer_watch(cache_folder& cache)
    : cache_(cache),
      share_(cache.share()),
      last_seen_(share_.node_names.size()),
      absent_(share_.node_names.size()),
      is_announced_(share_.node_names.size()) {}

peer_watch::~peer_watch() {
  if (next_showing_.load() != clock::time_point{})
    ::unlink(cache_.progress_file(share_.node).c_str());
}

void peer_watch::show_progress() {
  const auto now = clock::now();
  auto due = next_showing_.load();
  if (now < due || !next_showing_.compare_exchange_strong(due, now + share_.patience / 10))
    return;
  cache_.make_folder();
  // If this fails, the others only parse more than they had to.
  const file_descriptor file(::open(cache_.progress_file(share_.node).c_str(),
                                    O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  const std::string mark = checksum_digits(unique_id());
  write_all(file, std::as_bytes(std::span{mark}));
}

bool peer_watch::has_changed(std::uint32_t node) {
  std::string seen;
  std::ifstream(cache_.progress_file(node)) >> seen;
  if (std::exchange(last_seen_[node], seen) == seen)
    return false;
  if (seen.empty()) {
    absent_[node] = true;
    // Its last pieces may be newer than the last look.
    cache_.look();
  }
  return true;
}

void peer_watch::begin_wait(std::uint32_t node) {
  waits_since_ = silent_since_ = clock::now();
  has_changed(node);
}

void peer_watch::look_for_returns() {
  for (std::uint32_t node = 0; node < absent_.size(); ++node) {
    if (absent_[node] && has_changed(node) && !last_seen_[node].empty())
      absent_[node] = false;
  }
}

void peer_watch::wait_for(std::uint32_t node) {
  const auto now = clock::now();
  if (has_changed(node))
    silent_since_ = now;
  if (absent_[node])
    return;
  if (now - silent_since_ >= share_.patience) {
    give_up(node);
    for (std::uint32_t other = 0; other < absent_.size(); ++other) {
      if (other != share_.node && !has_changed(other) && last_seen_[other].empty())
        give_up(other);
    }
    waits_since_ = silent_since_ = now;
    return;
  }
  if (now - waits_since_ >= share_.patience / 5 && !is_announced_[node]) {
    is_announced_[node] = true;
    say(fmt::format("waiting for node {} to parse its share of the data", share_.node_names[node]));
  }
  std::this_thread::sleep_for(between_looks);
}

void peer_watch::give_up(std::uint32_t node) {
  if (absent_[node])
    return;
  absent_[node] = true;
  say(fmt::format(
      "node {} has parsed nothing for {}, so the others take over its share of the data",
      share_.node_names[node], format_duration(share_.patience)));
}

void peer_watch::say(const std::string& text) const {
  if (share_.note)
    share_.note(text);
}

}  // namespace troupe::internal
