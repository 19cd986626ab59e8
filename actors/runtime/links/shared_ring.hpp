#pragma once

// A stream of bytes from one process to another, in memory that both map.
//
// Each end publishes how many bytes it has moved, and trusts nothing that the other publishes.
// Bytes count only once they are whole, and there is no lock. So an end that dies at any
// instruction leaves the other a stream that has merely stopped.
//
// An end that will not poll asks to be woken, and then looks once more. The other moves its count,
// and then looks for such a request. All four accesses are sequentially consistent, so at least one
// of the two sees what the other did, and no wake-up is lost.

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "messages/payload.hpp"

namespace troupe::internal {

/// What one end shows the other. A processor may fetch cache lines in pairs, hence the gaps.
struct ring_end_state {
  alignas(64) std::atomic<std::uint64_t> bytes_moved{0};
  std::array<char, 120> gap_before_request{};
  std::atomic<std::uint32_t> wants_waking{0};
  std::array<char, 124> gap_after_request{};
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

struct ring_layout {
  /// Tensors travel as handles, so this is room for hundreds of messages.
  static constexpr std::size_t capacity = std::size_t{31} << 10U;

  ring_end_state writer;
  ring_end_state reader;
  std::array<char, capacity> bytes;
};

/// What the two ends have in common.
class ring_end {
 public:
  /// With `wanted`, the other end's next move asks for a wake-up. What it moved before that is seen
  /// by whatever this end does next.
  void want_waking(bool wanted);

  /// To be asked after a move: whether the other end must now be woken. It is true only once for
  /// each request.
  bool take_wake_request();

 protected:
  ring_end(payload memory, ring_end_state ring_layout::*own, ring_end_state ring_layout::*other);

  ring_layout& ring() const { return *ring_; }
  std::uint64_t moved() const { return moved_; }
  std::uint64_t moved_by_other() const { return other_->bytes_moved.load(); }
  void publish(std::uint64_t moved) { own_->bytes_moved.store(moved_ = moved); }

 private:
  payload memory_;
  ring_layout* ring_;
  ring_end_state* own_;
  ring_end_state* other_;
  std::uint64_t moved_ = 0;
  bool has_asked_ = false;
};

class ring_writer : public ring_end {
 public:
  /// Makes an empty ring in `memory`, which has the size of a `ring_layout`.
  explicit ring_writer(payload memory);

  /// Returns how many bytes fitted. Throws if the reader's count is impossible.
  std::size_t write(std::span<const std::span<const char>> pieces);

  bool may_have_room() const { return moved() - moved_by_other() != ring_layout::capacity; }

 private:
  /// The reader's count is fetched only when this runs out, since that costs a cache miss.
  std::size_t known_room_ = ring_layout::capacity;
};

class ring_reader : public ring_end {
 public:
  /// Throws unless `memory` has the size and alignment of a ring.
  explicit ring_reader(payload memory);

  bool may_have_bytes() const { return moved_by_other() != moved(); }

  /// All that is unread, in two pieces since it may wrap. They stay until `consume`. Throws if the
  /// writer's count is impossible.
  std::array<std::span<const char>, 2> peek() const;
  void consume(std::size_t count) { publish(moved() + count); }
};

}  // namespace troupe::internal
