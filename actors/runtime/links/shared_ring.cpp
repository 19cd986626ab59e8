#include "actors/runtime/links/shared_ring.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

ring_layout* ring_in(payload& memory) {
  std::byte* const start = memory.writable<std::byte>().data();
  if (memory.size() != sizeof(ring_layout) ||
      reinterpret_cast<std::uintptr_t>(start) % alignof(ring_layout) != 0)
    throw failure("it sent a ring of the wrong size or alignment");
  return reinterpret_cast<ring_layout*>(start);
}

std::size_t unread_bytes(std::uint64_t written, std::uint64_t read) {
  if (written - read > ring_layout::capacity)
    throw failure("it has damaged the ring that it shares with this node");
  return written - read;
}

}  // namespace

ring_end::ring_end(payload memory, ring_end_state ring_layout::*own,
                   ring_end_state ring_layout::*other)
    : memory_(std::move(memory)),
      ring_(ring_in(memory_)),
      own_(&(ring_->*own)),
      other_(&(ring_->*other)) {}

void ring_end::want_waking(bool wanted) {
  // The other end clears a request that it has served, so a new one is always written.
  if (std::exchange(has_asked_, wanted) || wanted)
    own_->wants_waking.store(wanted ? 1 : 0);
}

bool ring_end::take_wake_request() {
  return other_->wants_waking.load() != 0 && other_->wants_waking.exchange(0) != 0;
}

ring_writer::ring_writer(payload memory)
    : ring_end(std::move(memory), &ring_layout::writer, &ring_layout::reader) {
  new (&ring()) ring_layout;
}

std::size_t ring_writer::write(std::span<const std::span<const char>> pieces) {
  std::uint64_t end = moved();
  for (std::span<const char> piece : pieces) {
    if (known_room_ < piece.size())
      known_room_ = ring_layout::capacity - unread_bytes(end, moved_by_other());
    const bool fits = piece.size() <= known_room_;
    piece = piece.first(std::min(piece.size(), known_room_));
    known_room_ -= piece.size();
    while (!piece.empty()) {
      const std::size_t offset = end % ring_layout::capacity;
      const std::size_t count = std::min(piece.size(), ring_layout::capacity - offset);
      std::memcpy(&ring().bytes[offset], piece.data(), count);
      piece = piece.subspan(count);
      end += count;
    }
    if (!fits)
      break;
  }
  const std::size_t written = end - moved();
  if (written > 0)
    publish(end);
  return written;
}

ring_reader::ring_reader(payload memory)
    : ring_end(std::move(memory), &ring_layout::reader, &ring_layout::writer) {}

std::array<std::span<const char>, 2> ring_reader::peek() const {
  const std::size_t size = unread_bytes(moved_by_other(), moved());
  const std::size_t offset = moved() % ring_layout::capacity;
  const std::size_t before_wrap = std::min(size, ring_layout::capacity - offset);
  const std::span<const char> bytes(ring().bytes);
  return {bytes.subspan(offset, before_wrap), bytes.first(size - before_wrap)};
}

}  // namespace troupe::internal
