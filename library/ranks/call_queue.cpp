#include "library/ranks/call_queue.hpp"

namespace troupe::internal {
namespace {

/// Up to this size a copy costs less than waiting for the credits that give a buffer back.
constexpr std::size_t largest_copied_call = std::size_t{64} << 10U;

/// What a call is taken to cost beside its data.
constexpr std::size_t call_overhead_bytes = 2048;

}  // namespace

void call_queue::open(neighbours own, std::vector<node_index> hosts, sender send) {
  const std::lock_guard lock(mutex_);
  own_ = std::move(own);
  hosts_ = std::move(hosts);
  send_ = std::move(send);
  changed_.notify_all();
}

void call_queue::require_open() const {
  if (failure_)
    std::rethrow_exception(failure_);
  if (leaving_)
    throw bad_input("this communicator has been shut down");
}

void call_queue::submit(const std::shared_ptr<call_record>& record) {
  const std::lock_guard lock(mutex_);
  require_open();
  std::uint64_t& made = calls_made_[record->channel];
  channel& calls = channels_.try_emplace(record->channel, channel{made}).first->second;
  calls.pending[++made].record = record;
  ++unfinished_;
  start_what_fits(calls);
}

std::size_t call_queue::window_for(const call_record& record) const {
  return std::max<std::size_t>(1, tuning_.window_bytes(record.phase.signature.kind, own_->ranks));
}

void call_queue::start_what_fits(channel& calls) {
  while (calls.pending.contains(calls.started + 1)) {
    pending_call& next = calls.pending.at(calls.started + 1);
    const call_record& record = *next.record;
    const auto bytes = static_cast<double>(record.phase.buffer.size() + call_overhead_bytes);
    const double share =
        record.second_phase ? 1 : std::min(1.0, bytes / static_cast<double>(window_for(record)));
    if (calls.pending.begin()->first > calls.started)
      calls.share_in_flight = 0;
    if (calls.share_in_flight + share > 1)
      return;
    calls.share_in_flight += next.share = share;
    start(++calls.started, next);
  }
}

void call_queue::start(std::uint64_t number, pending_call& call) {
  call_record& record = *call.record;
  const call_phase& phase = record.phase;
  const bool lent = phase.buffer.size() > std::min(largest_copied_call, window_for(record));
  const auto pass = [&](std::span<const std::byte> bytes) {
    if (!lent || bytes.empty())
      return heap_->pool()->copy_of(bytes);
    call.lent.push_back(heap_->refer_to(bytes));
    call.lent.back().set_withdrawn(false);
    return call.lent.back();
  };
  // Two ranks swap their copies, and each sums straight into the caller's buffer.
  const std::size_t ranks = record.group.empty() ? own_->ranks : record.group.size();
  const bool swaps = !lent && ranks == 2 && phase.signature.kind == collective_kind::allreduce &&
                     !phase.signature.own_reducer && !tuning_.takes_ring(phase.signature, ranks);
  message::collective_call made{
      {record.channel, number, call.phase},
      phase.signature,
      swaps ? payload::borrowing(phase.buffer) : pass(phase.buffer),
      record.group,
      swaps ? heap_->pool()->copy_to_send(phase.buffer) : pass(phase.input),
      lent};
  if (record.other_end)
    match_within_rank(call, std::move(made));
  else
    send_(collective_at{own_->rank}, std::move(made));
  if (record.is_send && !lent)
    end(record);
}

void call_queue::match_within_rank(pending_call& call, message::collective_call own) {
  const auto others = channels_.find(*call.record->other_end);
  pending_call* const found =
      others != channels_.end() && others->second.pending.contains(own.id.step)
          ? &others->second.pending[own.id.step]
          : nullptr;
  if (found == nullptr || !found->unmatched) {
    call.unmatched = std::move(own);
    return;
  }
  message::collective_call other = *std::exchange(found->unmatched, std::nullopt);
  if (other.signature != own.signature) {
    send_(the_tracker,
          message::fault{
              error_kind::failure,
              fmt::format("call {0}: rank {1} called {2}, but rank {1} called {3}", own.id.step,
                          own_->rank, describe(other.signature), describe(own.signature))});
    return;
  }
  if (!call.record->is_send)
    std::swap(own, other);
  std::copy_n(own.buffer.view<std::byte>().data(), own.buffer.size(),
              other.buffer.writable<std::byte>().data());
  // In a group of one, the Collective has only to hand them back.
  send_(collective_at{own_->rank}, std::move(own));
  send_(collective_at{own_->rank}, std::move(other));
}

void call_queue::finish(const message::collective_result& result) {
  const std::lock_guard lock(mutex_);
  if (closed_)
    return;
  channel& calls = channels_.at(result.id.group);
  pending_call& call = calls.pending.at(result.id.step);
  call_record& record = *call.record;
  if (result.buffer.view<std::byte>().data() != record.phase.buffer.data() &&
      !record.phase.only_read)
    std::copy_n(result.buffer.view<std::byte>().data(), result.buffer.size(),
                record.phase.buffer.data());
  if (record.second_phase) {
    record.phase = std::exchange(record.second_phase, nullptr)();
    call.lent.clear();
    ++call.phase;
    start(result.id.step, call);
    return;
  }
  calls.share_in_flight -= call.share;
  const auto ended = std::move(call.record);
  calls.pending.erase(result.id.step);
  end(*ended);
  if (calls.pending.empty())
    channels_.erase(result.id.group);
  else
    start_what_fits(calls);
}

void call_queue::end(call_record& record, const std::exception_ptr& cause) {
  if (!record.over) {
    record.failure = cause;
    --unfinished_;
    record.over = true;
  }
  changed_.notify_all();
}

void call_queue::reduce(call_id id, std::span<std::byte> into, std::span<const std::byte> from) {
  std::unique_lock lock(mutex_);
  const auto record = channels_.at(id.group).pending.at(id.step).record;
  const std::uint32_t rank = own_->rank;
  lock.unlock();
  try {
    record->reducer(into.data(), from.data(), from.size() / record->phase.signature.element.bytes);
  } catch (const std::exception& cause) {
    throw internal::failure("call {}: the reducer of rank {} failed: {}", id.step, rank,
                            cause.what());
  } catch (...) {
    throw internal::failure("call {}: the reducer of rank {} threw", id.step, rank);
  }
}

void call_queue::ask_tracker(message::any request) {
  const std::lock_guard lock(mutex_);
  require_open();
  asking_ = true;
  send_(the_tracker, std::move(request));
}

void call_queue::answer(message::served reply) {
  const std::lock_guard lock(mutex_);
  asking_ = false;
  asking_since_.reset();
  answer_ = std::move(reply);
  changed_.notify_all();
}

message::served call_queue::take_answer() {
  const std::lock_guard lock(mutex_);
  if (!answer_)
    require_open();
  return std::exchange(answer_, std::nullopt).value();
}

void call_queue::announce_leaving() {
  const std::lock_guard lock(mutex_);
  require_open();
  leaving_ = true;
  message::leaving notice;
  for (const auto& [id, count] : calls_made_)
    notice.channels.push_back({id, count});
  send_(the_tracker, std::move(notice));
  for (const auto& [id, calls] : channels_) {
    const call_record& last = *calls.pending.rbegin()->second.record;
    if (last.other_end && calls_made(*last.other_end) < calls_made(id))
      send_(
          the_tracker,
          message::fault{error_kind::failure,
                         fmt::format("rank {} has shut down with a {} itself that nothing matches",
                                     own_->rank, last.is_send ? "send to" : "receive from")});
  }
}

std::optional<neighbours> call_queue::own_neighbours() const {
  const std::lock_guard lock(mutex_);
  return own_;
}

std::vector<node_index> call_queue::hosts() const {
  const std::lock_guard lock(mutex_);
  return hosts_;
}

bool call_queue::has_answer() const {
  const std::lock_guard lock(mutex_);
  return answer_.has_value();
}

bool call_queue::has_calls() const {
  const std::lock_guard lock(mutex_);
  return !channels_.empty();
}

std::exception_ptr call_queue::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void call_queue::sleep_until(const std::function<bool()>& ready, wait_limit limit) {
  std::unique_lock lock(mutex_);
  if (limit)
    changed_.wait_until(lock, *limit, ready);
  else
    changed_.wait(lock, ready);
}

std::uint64_t call_queue::calls_made(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = calls_made_.find(id);
  return found == calls_made_.end() ? 0 : found->second;
}

std::vector<message::call_stalled> call_queue::find_stalls(duration now, duration call_timeout) {
  const std::lock_guard lock(mutex_);
  std::vector<message::call_stalled> stalls;
  for (auto& [id, calls] : channels_) {
    auto& [number, oldest] = *calls.pending.begin();
    const duration deadline = oldest.record->timeout.value_or(call_timeout);
    if (oldest.first_seen)
      stalls.push_back({id, number, oldest.record->phase.signature, oldest.record->group,
                        now - *oldest.first_seen >= deadline ? deadline : duration{}});
    else
      oldest.first_seen = now;
  }
  return stalls;
}

duration call_queue::unanswered_for(duration now) {
  const std::lock_guard lock(mutex_);
  if (asking_ && !asking_since_)
    asking_since_ = now;
  return now - asking_since_.value_or(now);
}

void call_queue::close(const std::exception_ptr& cause) {
  const std::lock_guard lock(mutex_);
  if (closed_)
    return;
  failure_ = cause;
  for (auto& entry : std::exchange(channels_, {})) {
    for (auto& [number, call] : entry.second.pending) {
      for (const payload& buffer : call.lent)
        buffer.set_withdrawn(true);
      end(*call.record, cause);
    }
  }
  closed_ = true;
  changed_.notify_all();
}

}  // namespace troupe::internal
