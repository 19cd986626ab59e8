#pragma once

// A connection carries the preamble, then frames: a 32-bit length, a kind, and the encoded frame.
// The bytes of a message's payloads follow its frame, unless they lie in memory that both ends map.

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "actors/runtime/links/frames.hpp"
#include "actors/runtime/links/send_batch.hpp"
#include "messages/buffer_pool.hpp"

namespace troupe::internal {

class wire_reader;
class wire_writer;

/// The first byte of the preamble. No TLS record begins with it.
inline constexpr char preamble_start = 'T';

/// The peer's preamble names another protocol version.
class version_mismatch : public error {
 public:
  explicit version_mismatch(std::uint32_t theirs);
};

/// The bytes of payloads in one direction, by the way that they went.
struct link_traffic {
  std::uint64_t by_socket = 0;
  std::uint64_t by_memory = 0;
  /// Whether the frames have moved to a ring.
  bool in_ring = false;

  void count(std::size_t bytes, bool as_handle) {
    (as_handle || in_ring ? by_memory : by_socket) += bytes;
  }
};

/// Turns frames into bytes and back, for one connection.
class frame_stream {
 public:
  /// Trusts the peer with messages, whose payloads are read into `pool`, and offers it the pool's
  /// shared memory. Until then frames must be small, and hold no payload.
  void use_pool(std::shared_ptr<buffer_pool> pool);

  /// As `link_settings::place_payload`.
  void place_payloads_by(std::function<std::span<char>(envelope&)> place) {
    place_ = std::move(place);
  }

  void queue(frame::any&& next) { outgoing_.push_back(std::move(next)); }
  bool has_output() const { return !outgoing_.empty() || !batch_.unsent().empty(); }

  /// What is to be sent next. Once all of it is consumed, queued frames are encoded, as far as they
  /// begin within `limit` bytes.
  send_batch& output(std::size_t limit);

  /// Whether the peer has mapped a pool that has no ring yet, and no output is half sent.
  bool can_move_to_ring() const { return ring_is_due_ && batch_.unsent().empty(); }

  /// Returns memory for a ring, unless the pool can share no more. The next `output` is then only
  /// the frame that names it, and all later output belongs in the ring.
  std::optional<payload> move_to_ring(std::size_t size);

  /// Passes on each whole frame, except those about memory. If one names a ring, this returns its
  /// memory and reads no further. Throws if the bytes are malformed.
  std::optional<payload> read(std::span<const char> bytes,
                              const std::function<void(frame::any&&)>& deliver);

  /// The rest of the payload that is arriving. Bytes that are put there may be given to `read`,
  /// which then copies nothing.
  std::span<char> unfilled() const {
    return unfilled_.empty() ? std::span<char>{} : unfilled_.front();
  }

  /// Whether large payloads reach the peer through shared memory.
  bool shares_memory() const;

  void list(figure_list& figures) const;

 private:
  void encode(const frame::any& next);
  void write_payload(wire_writer& writer, const payload& given);

  /// Gathers `size` bytes, which may arrive in pieces. Returns them once all are there.
  std::optional<std::span<const char>> gather(std::span<const char>& bytes, std::size_t size);
  void check_preamble(std::span<const char> bytes);
  void begin_frame(std::span<const char> length);
  void decode(std::span<const char> bytes);
  payload read_payload(wire_reader& reader);
  void fill_payload(std::span<const char>& bytes);
  std::optional<payload> finish_frame(const std::function<void(frame::any&&)>& deliver);

  std::shared_ptr<buffer_pool> pool_;
  std::function<std::span<char>(envelope&)> place_;
  link_traffic sent_;
  link_traffic received_;

  bool preamble_sent_ = false;
  std::deque<frame::any> outgoing_;
  send_batch batch_;
  /// Those whose bytes follow the frame that is being encoded.
  std::vector<payload> following_;
  /// The token of the region of ours that the peer has mapped.
  std::uint64_t mapped_by_peer_ = 0;
  bool ring_is_due_ = false;

  enum class expecting { preamble, length, frame, payloads } expecting_ = expecting::preamble;
  std::vector<char> gathered_;
  std::size_t frame_size_ = 0;
  frame::any incoming_;
  std::deque<std::span<char>> unfilled_;
  std::shared_ptr<memory_region> peer_region_;
};

}  // namespace troupe::internal
