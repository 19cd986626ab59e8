#include "learning/data/scan/piece_supply.hpp"

#include <algorithm>
#include <cmath>
#include <system_error>
#include <utility>

#include "config/resources.hpp"

namespace troupe::internal {
namespace {

/// More would wait for the disk, and each may hold a row group.
constexpr std::size_t most_parsing_threads = 16;

}  // namespace

piece_supply::piece_supply(const piece_source& source, peer_watch& peers)
    : source_(source),
      peers_(peers),
      is_divided_(source.parsing_nodes() > 1),
      own_node_(is_divided_ ? source.cache().share().node : 0),
      absent_(source.parsing_nodes()),
      slots_(source.pieces().size()) {
  std::vector<std::uint64_t> loads(source.parsing_nodes());
  for (std::size_t piece = 0; piece < slots_.size(); ++piece) {
    const auto least = std::ranges::min_element(loads);
    *least += source.pieces()[piece].bytes + 1;
    slots_[piece].node = slots_[piece].dealt_to = static_cast<std::uint32_t>(least - loads.begin());
  }
  if (is_divided_)
    peers_.show_progress();
  if (!source.is_large())
    return;
  const auto cores = static_cast<std::size_t>(std::ceil(usable_cores().amount));
  const std::size_t threads = std::min({cores, most_parsing_threads, slots_.size()});
  helpers_.reserve(threads);
  try {
    while (helpers_.size() + 1 < threads)
      helpers_.emplace_back(&piece_supply::help, this);
  } catch (const std::system_error&) {
    // The caller's thread can do it all.
    return;
  }
}

piece_supply::~piece_supply() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_)
    helper.join();
  source_.close_readers();
}

void piece_supply::help() {
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    if (!work_ahead(lock))
      changed_.wait(lock);
  }
}

stored_piece piece_supply::find_or_parse(std::size_t piece, std::optional<std::uint64_t> first) {
  if (std::optional<stored_piece> found = source_.find(piece, first))
    return std::move(*found);
  return source_.parse(piece, first, [this] {
    if (is_divided_)
      peers_.show_progress();
    return !is_ending_;
  });
}

bool piece_supply::work_ahead(std::unique_lock<std::mutex>& lock) {
  while (next_ < slots_.size() && (slots_[next_].is_begun || slots_[next_].node != own_node_))
    ++next_;
  if (next_ == slots_.size())
    return false;
  const std::size_t piece = next_;
  slots_[piece].is_begun = true;
  lock.unlock();
  stored_piece result;
  try {
    result = find_or_parse(piece, std::nullopt);
  } catch (...) {
    result.failure = std::current_exception();
  }
  lock.lock();
  slots_[piece].result = std::move(result);
  changed_.notify_all();
  return true;
}

void piece_supply::deal_again() {
  if (!is_divided_ || has_all_pieces_ || absent_ == peers_.absent())
    return;
  absent_ = peers_.absent();
  std::vector<std::uint32_t> present;
  for (std::uint32_t node = 0; node < absent_.size(); ++node) {
    if (!absent_[node])
      present.push_back(node);
  }
  const std::lock_guard lock(mutex_);
  std::size_t turn = 0;
  for (slot& each : slots_)
    each.node = absent_[each.dealt_to] ? present[turn++ % present.size()] : each.dealt_to;
  next_ = 0;
  changed_.notify_all();
}

void piece_supply::take_all_pieces(const std::string& reason) {
  peers_.say(reason + ", so this node parses all of the set itself");
  has_all_pieces_ = true;
  const std::lock_guard lock(mutex_);
  for (slot& each : slots_)
    each.node = own_node_;
  next_ = 0;
  changed_.notify_all();
}

std::optional<stored_piece> piece_supply::own_result(std::size_t piece) {
  std::unique_lock lock(mutex_);
  slot& wanted = slots_[piece];
  // From here on it is the caller's, and no helper begins it.
  if (!std::exchange(wanted.is_begun, true))
    return std::nullopt;
  while (!wanted.result) {
    if (!work_ahead(lock))
      changed_.wait(lock);
  }
  return std::exchange(wanted.result, std::nullopt);
}

stored_piece piece_supply::take(std::size_t piece, std::optional<std::uint64_t> first) {
  if (std::optional<stored_piece> own = own_result(piece)) {
    if (!first || own->report.first == *first)
      return std::move(*own);
    // The cut has fallen within a quoted cell.
    source_.cache().count(-own->stored_bytes());
    return find_or_parse(piece, first);
  }
  peers_.look_for_returns();
  const bool is_a_peers = slots_[piece].node != own_node_;
  if (is_a_peers)
    peers_.begin_wait(slots_[piece].node);
  for (deal_again(); slots_[piece].node != own_node_; deal_again()) {
    if (std::optional<stored_piece> found = source_.find(piece, first))
      return std::move(*found);
    if (!source_.obstacle_to_sharing(piece).empty())
      break;
    if (std::unique_lock lock(mutex_); work_ahead(lock))
      continue;
    peers_.wait_for(slots_[piece].node);
  }
  // The peer may also have written the piece and ended its scan since the last look.
  if (const std::string obstacle = is_a_peers ? source_.obstacle_to_sharing(piece) : "";
      !obstacle.empty())
    take_all_pieces(obstacle);
  return find_or_parse(piece, first);
}

}  // namespace troupe::internal
