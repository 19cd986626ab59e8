#pragma once

// A connection carries the preamble, then frames: a 32-bit length, a kind, and the encoded frame.
// The bytes of a message's payloads follow its frame, unless they lie in memory that both ends map.

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "actors/runtime/links/frames.hpp"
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

/// In one direction.
struct link_traffic {
  /// Of payloads, by the way that they went.
  std::uint64_t bytes_copied = 0;
  std::uint64_t bytes_shared = 0;
  /// Of all that the connection carried.
  std::uint64_t bytes_streamed = 0;
};

/// Turns frames into bytes and back, for one connection.
class frame_stream {
 public:
  /// Trusts the peer with messages, whose payloads are read into `pool`, and offers it the pool's
  /// shared memory. Until then frames must be small, and hold no payload.
  void use_pool(std::shared_ptr<buffer_pool> pool);

  void queue(frame::any next) { outgoing_.push_back(std::move(next)); }
  bool has_output() const { return !outgoing_.empty() || !unsent_.empty(); }

  /// Encodes queued frames until `out` holds about `limit` bytes. What waits is not yet copied.
  void write_to(std::vector<char>& out, std::size_t limit);

  /// Passes on each whole frame, except those about memory. Throws if the bytes are malformed.
  void read(std::span<const char> bytes, const std::function<void(frame::any)>& deliver);

  /// How many more bytes are known to be on their way.
  std::size_t bytes_due() const { return unfilled_.empty() ? 0 : unfilled_.front().size(); }

  /// Whether large payloads reach the peer through shared memory.
  bool shares_memory() const;

  void list(figure_list& figures) const;

 private:
  void encode(const frame::any& next, std::vector<char>& out);
  void write_payload(wire_writer& writer, const payload& given);

  /// Gathers `size` bytes, which may arrive in pieces. Returns whether they are all there.
  bool gather(std::span<const char>& bytes, std::size_t size);
  void check_preamble();
  void begin_frame();
  void decode();
  payload read_payload(wire_reader& reader);
  void fill_payload(std::span<const char>& bytes);
  void finish_frame(const std::function<void(frame::any)>& deliver);

  std::shared_ptr<buffer_pool> pool_;
  link_traffic sent_;
  link_traffic received_;

  bool preamble_sent_ = false;
  std::deque<frame::any> outgoing_;
  std::deque<payload> unsent_;
  /// The token of the region of ours that the peer has mapped.
  std::uint64_t mapped_by_peer_ = 0;

  enum class expecting { preamble, length, frame, payloads } expecting_ = expecting::preamble;
  std::vector<char> gathered_;
  std::size_t frame_size_ = 0;
  frame::any incoming_;
  std::deque<std::span<char>> unfilled_;
  std::shared_ptr<memory_region> peer_region_;
};

}  // namespace troupe::internal
