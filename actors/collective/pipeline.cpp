#include "actors/collective/pipeline.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "learning/kernels/elementwise.hpp"

namespace troupe::internal {
namespace {

std::string describe(const call_signature& call) {
  constexpr std::array kinds = {"allreduce", "reduce-scatter", "allgather"};
  constexpr std::array types = {"float32", "float64"};
  constexpr std::array algorithms = {"", " on the ring", " on the tree"};
  return fmt::format("{} of {} {}{}", kinds.at(static_cast<std::size_t>(call.kind)), call.count,
                     types.at(static_cast<std::size_t>(call.type)),
                     algorithms.at(static_cast<std::size_t>(call.algorithm)));
}

}  // namespace

std::size_t size_of(element_type type) {
  return type == element_type::float32 ? sizeof(float) : sizeof(double);
}

pipeline::pipeline(message::collective_call call, collective_tuning tuning, pipeline_outlet outlet)
    : call_(std::move(call)),
      element_bytes_(size_of(call_.signature.type)),
      chunk_elements_(std::max<std::size_t>(1, tuning.chunk_bytes / element_bytes_)),
      window_chunks_(std::max<std::size_t>(1, tuning.window_chunks)),
      outlet_(std::move(outlet)) {
  if (call_.buffer.size() != count() * element_bytes_)
    throw failure("{} was given a buffer of {} bytes", describe(call_.signature),
                  call_.buffer.size());
}

std::size_t pipeline::chunks_in(range elements) const {
  return (elements.count + chunk_elements_ - 1) / chunk_elements_;
}

void pipeline::will_send(std::uint32_t to, range elements) {
  edges_[to].chunks_to_send += chunks_in(elements);
}

void pipeline::will_receive(std::uint32_t from, range elements) {
  edges_[from].chunks_to_receive += chunks_in(elements);
}

void pipeline::announce(const neighbours& seat, bool sends_data_at_once, bool gets_data_at_once) {
  if (seat.ranks == 1)
    return;
  if (!sends_data_at_once) {
    ++edges_[seat.next].chunks_to_send;
    edges_[seat.next].unsent[std::numeric_limits<std::uint32_t>::max()].emplace_back();
  }
  if (!gets_data_at_once)
    ++edges_[seat.previous].chunks_to_receive;
}

void pipeline::send(std::uint32_t to, std::uint32_t leg, range elements) {
  if (elements.count > 0)
    edges_.at(to).unsent[leg].push_back(elements);
}

void pipeline::take(std::uint32_t rank, std::uint32_t from, message::chunk received) {
  if (received.signature != call_.signature)
    throw failure("step {}: rank {} called {}, but rank {} called {}", call_.id.step, rank,
                  describe(call_.signature), from, describe(received.signature));
  edge& link = edges_[from];
  if (link.held.size() >= link.chunks_to_receive || received.first > count() ||
      received.data.size() / element_bytes_ > count() - received.first)
    throw failure("step {}: rank {} sent rank {} a chunk that is no part of {}", call_.id.step,
                  from, rank, describe(call_.signature));
  link.held.push_back(std::move(received));
}

void pipeline::take(std::uint32_t from, message::credit /*received*/) {
  --edges_.at(from).credits_due;
}

void pipeline::advance() {
  for (bool consumed = true; consumed;) {
    consumed = false;
    for (auto& [rank, link] : edges_)
      consumed = consume_held(rank, link) || consumed;
  }
  for (auto& [rank, link] : edges_)
    send_queued(rank, link);
}

bool pipeline::consume_held(std::uint32_t from, edge& link) {
  if (link.held.empty())
    return false;
  const message::chunk& next = link.held.front();
  if (!next.data.empty() &&
      !consume(from, next.leg, {next.first, next.data.size() / element_bytes_}, next.data))
    return false;
  if (next.wants_credit)
    outlet_.send_credit(from, {call_.id});
  link.held.pop_front();
  --link.chunks_to_receive;
  return true;
}

void pipeline::send_queued(std::uint32_t to, edge& link) {
  // Chunk k + window needs the credit of chunk k, so the last `window` chunks ask for none.
  while (!link.unsent.empty() && link.credits_due < std::min(window_chunks_, link.chunks_to_send)) {
    auto& [leg, queue] = *link.unsent.begin();
    const range part{queue.front().first, std::min(queue.front().count, chunk_elements_)};
    const bool wants_credit = link.chunks_to_send > window_chunks_;
    outlet_.send_chunk(
        to, {call_.id, call_.signature, leg, part.first, wants_credit,
             call_.buffer.part<char>({part.first * element_bytes_, part.count * element_bytes_})});
    link.credits_due += wants_credit ? 1 : 0;
    --link.chunks_to_send;
    queue.front() = {part.end(), queue.front().count - part.count};
    if (queue.front().count == 0)
      queue.pop_front();
    if (queue.empty())
      link.unsent.erase(link.unsent.begin());
  }
}

void pipeline::add_in(range elements, const payload& data) {
  if (call_.signature.type == element_type::float32) {
    const auto own = call_.buffer.writable<float>().subspan(elements.first, elements.count);
    add(own, data.view<float>(), own);
  } else {
    const auto own = call_.buffer.writable<double>().subspan(elements.first, elements.count);
    std::transform(own.begin(), own.end(), data.view<double>().begin(), own.begin(), std::plus<>{});
  }
}

void pipeline::copy_in(range elements, const payload& data) {
  std::memcpy(call_.buffer.writable<char>().data() + elements.first * element_bytes_,
              data.view<char>().data(), data.size());
}

std::vector<std::uint32_t> pipeline::awaited_ranks() const {
  std::vector<std::uint32_t> ranks;
  for (const auto& [rank, link] : edges_) {
    if (link.chunks_to_receive > link.held.size() || !link.unsent.empty())
      ranks.push_back(rank);
  }
  return ranks;
}

bool pipeline::done() const {
  return std::all_of(edges_.begin(), edges_.end(), [](const auto& entry) {
    return entry.second.chunks_to_send == 0 && entry.second.chunks_to_receive == 0;
  });
}

}  // namespace troupe::internal
