#include "actors/collective/pipeline.hpp"

#include <algorithm>
#include <array>

#include "learning/kernels/caller_settings.hpp"
#include "learning/kernels/copying.hpp"
#include "learning/kernels/reduction.hpp"

namespace troupe::internal {

pipeline::pipeline(message::collective_call&& call, pipeline_setup&& setup)
    : call_(std::move(call)), setup_(std::move(setup)) {
  const std::size_t element_bytes = call_.signature.element.bytes;
  // With two chunks in the window, one travels while the other is used.
  chunk_elements_ = std::max<std::size_t>(
      1, std::min(setup_.tuning.chunk_bytes, setup_.window_bytes / 2) / element_bytes);
  window_chunks_ = std::max<std::size_t>(1, setup_.window_bytes / element_bytes / chunk_elements_);
  if (call_.buffer.size() != count() * element_bytes)
    throw failure("{} was given a buffer of {} bytes", describe(call_.signature),
                  call_.buffer.size());
}

bool pipeline::agrees_in_one_step() const {
  return own().ranks == 2 && call_.signature.kind != collective_kind::transfer;
}

void pipeline::await_agreement() {
  if (agrees_in_one_step()) {
    unagreed_ = {own().next};
    setup_.send_chunk(own().next, {call_.id, call_.signature});
    return;
  }
  unagreed_ = own().children;
  if (unagreed_.empty())
    pass_agreement_on();
}

void pipeline::pass_agreement_on() {
  const bool is_root = own().parent == own().rank;
  if (!is_root && !std::exchange(agreement_went_up_, true)) {
    unagreed_.push_back(own().parent);
    setup_.send_chunk(own().parent, {call_.id, call_.signature});
    return;
  }
  for (const std::uint32_t child : own().children)
    setup_.send_chunk(child, {call_.id, call_.signature});
}

std::size_t pipeline::chunks_in(range elements) const {
  return (elements.count + chunk_elements_ - 1) / chunk_elements_;
}

range pipeline::bytes_of(range elements) const {
  const std::size_t each = call_.signature.element.bytes;
  return {elements.first * each, elements.count * each};
}

void pipeline::will_send(std::uint32_t to, range elements) {
  edges_[to].chunks_to_send += chunks_in(elements);
}

void pipeline::will_receive(std::uint32_t from, range elements) {
  edges_[from].chunks_to_receive += chunks_in(elements);
}

void pipeline::send(std::uint32_t to, std::uint32_t hop, range elements) {
  if (elements.count > 0)
    edges_.at(to).unsent.emplace(hop, elements);
}

void pipeline::take(std::uint32_t from, message::chunk&& received) {
  if (received.data.empty() && std::erase(unagreed_, from) > 0) {
    if (unagreed_.empty() && !agrees_in_one_step())
      pass_agreement_on();
    return;
  }
  edge& neighbour = edges_[from];
  if (neighbour.unconsumed.size() >= neighbour.chunks_to_receive || received.first > count() ||
      received.data.size() > bytes_of({0, count() - received.first}).count)
    throw failure("a neighbour sent a chunk that is no part of {}", describe(call_.signature));
  neighbour.unconsumed.push_back(std::move(received));
}

void pipeline::take(std::uint32_t from, message::credit /*received*/) {
  --edges_.at(from).credits_due;
}

void pipeline::advance() {
  for (bool consumed = true; consumed;) {
    consumed = false;
    for (auto& [rank, neighbour] : edges_)
      consumed = consume_next(rank, neighbour) || consumed;
  }
  for (auto& [rank, neighbour] : edges_)
    send_queued(rank, neighbour);
}

bool pipeline::consume(std::uint32_t /*from*/, std::uint32_t /*hop*/, range /*elements*/,
                       const payload& /*data*/) {
  return false;
}

bool pipeline::consume_next(std::uint32_t from, edge& neighbour) {
  if (neighbour.unconsumed.empty())
    return false;
  const message::chunk& next = neighbour.unconsumed.front();
  if (!consume(from, next.hop, {next.first, next.data.size() / call_.signature.element.bytes},
               next.data))
    return false;
  if (next.data.was_withdrawn())
    throw failure("a neighbour gave up {}", describe(call_.signature));
  const bool wants_credit = next.wants_credit;
  // The sender may use the memory again as soon as it has the credit.
  neighbour.unconsumed.pop_front();
  --neighbour.chunks_to_receive;
  if (wants_credit)
    setup_.send_credit(from, {call_.id});
  return true;
}

void pipeline::send_queued(std::uint32_t to, edge& neighbour) {
  // Chunk k + window needs the credit of chunk k. So the last `window` chunks ask for none, and the
  // very last waits until none is due. Chunks are used in order, so a lent buffer needs only one
  // credit more, for that last one.
  const auto has_room = [&] {
    return neighbour.credits_due < std::min(window_chunks_, neighbour.chunks_to_send);
  };
  const payload& source = call_.input.empty() ? call_.buffer : call_.input;
  while (!neighbour.unsent.empty() && has_room()) {
    auto& [hop, rest] = *neighbour.unsent.begin();
    const range part{rest.first, std::min(rest.count, chunk_elements_)};
    const bool wants_credit =
        neighbour.chunks_to_send > window_chunks_ || (call_.lent && neighbour.chunks_to_send == 1);
    setup_.send_chunk(to, {call_.id, call_.signature, hop, part.first, wants_credit,
                           source.part<char>(bytes_of(part))});
    neighbour.credits_due += wants_credit ? 1 : 0;
    --neighbour.chunks_to_send;
    rest = {part.end(), rest.count - part.count};
    if (rest.count == 0)
      neighbour.unsent.erase(neighbour.unsent.begin());
  }
}

std::span<std::byte> pipeline::writable(range elements) {
  const range bytes = bytes_of(elements);
  return call_.buffer.writable<std::byte>().subspan(bytes.first, bytes.count);
}

void pipeline::combine_in(range elements, const payload& data) {
  const call_signature& call = call_.signature;
  if (call.own_reducer) {
    const caller_settings_kept settings;
    setup_.reducer(writable(elements), data.view<std::byte>());
    return;
  }
  // A program's threads turn the loop too, and may round or flush in their own way.
  const default_rounding rounding;
  combine(call.element.type, call.operation, writable(elements), data.view<std::byte>());
}

void pipeline::combine_in_reversed(range elements, const payload& data) {
  const default_rounding rounding;
  const std::span<std::byte> own_bytes = writable(elements);
  alignas(64) std::array<std::byte, 1024> block;
  for (std::size_t first = 0; first < own_bytes.size(); first += block.size()) {
    const std::size_t size = std::min(block.size(), own_bytes.size() - first);
    std::copy_n(&data.view<std::byte>()[first], size, block.data());
    combine(call_.signature.element.type, call_.signature.operation, std::span{block}.first(size),
            own_bytes.subspan(first, size));
    std::copy_n(block.data(), size, &own_bytes[first]);
  }
}

void pipeline::copy_in(range elements, const payload& data) {
  const std::span<std::byte> into = writable(elements);
  if (!into.empty() && data.view<std::byte>().data() == into.data())
    ++chunks_found_in_place_;
  else
    copy_from_another_core(into, data.view<std::byte>().first(into.size()));
}

std::vector<std::uint32_t> pipeline::awaited_ranks() const {
  std::vector<std::uint32_t> ranks = unagreed_;
  for (const auto& [rank, neighbour] : edges_) {
    if ((neighbour.chunks_to_receive > neighbour.unconsumed.size() || neighbour.credits_due > 0) &&
        std::ranges::count(unagreed_, rank) == 0)
      ranks.push_back(rank);
  }
  return ranks;
}

std::map<std::uint32_t, pipeline::credit_count> pipeline::credits() const {
  std::map<std::uint32_t, credit_count> counts;
  for (const auto& [rank, neighbour] : edges_) {
    if (neighbour.chunks_to_send > 0 || neighbour.credits_due > 0)
      counts[rank] = {neighbour.credits_due, window_chunks_ - neighbour.credits_due};
  }
  return counts;
}

bool pipeline::done() const {
  return unagreed_.empty() && std::all_of(edges_.begin(), edges_.end(), [](const auto& entry) {
           const edge& neighbour = entry.second;
           return neighbour.chunks_to_send == 0 && neighbour.chunks_to_receive == 0 &&
                  neighbour.credits_due == 0;
         });
}

}  // namespace troupe::internal
