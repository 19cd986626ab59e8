#pragma once

#include <optional>

#include "actors/runtime/links/frame_stream.hpp"
#include "actors/runtime/links/shared_ring.hpp"
#include "actors/runtime/links/tls.hpp"

namespace troupe::internal {

/// One end uses TLS, and the other does not.
class tls_mismatch : public error {
 public:
  explicit tls_mismatch(const std::string& message) : error(error_kind::failure, message) {}
};

/// Where a socket's next bytes should be read to.
struct read_plan {
  /// The rest of the payload that is arriving, if they can go straight there.
  std::span<char> destination;
  /// How many to read beyond that, into any buffer.
  std::size_t buffered = 0;
};

/// Carries the frames of one link. They start on a socket, through TLS if the job has it. Once the
/// peer has mapped this node's memory, those to it move to a ring there. The socket then carries
/// only single bytes that way, which wake the peer and show that this node is alive.
///
/// `polled` says that the rings will be looked at again without a wake-up. Each call throws if the
/// peer does what no node of this job would.
class connection {
 public:
  using frame_receiver = std::function<void(frame::any&&)>;
  /// Returns how many bytes the socket took.
  using socket_writer = std::function<std::size_t(std::span<const std::span<const char>>)>;

  /// `tls` is null for a plain connection.
  connection(const tls_context* tls, bool dialled);

  frame_stream& frames() { return frames_; }

  read_plan next_read() const;

  /// Takes bytes from the socket. To be followed by `read_ring`, and then by `flush`.
  void read(std::span<const char> bytes, const frame_receiver& deliver);
  void read_ring(bool polled, const frame_receiver& deliver);

  /// Writes until nothing is queued, or there is no more room.
  void flush(bool polled, const socket_writer& write);

  /// Whether `flush` has a frame or a wake-up to write.
  bool has_output() const {
    return frames_.has_output() || frames_.can_move_to_ring() || owes_wake_up_;
  }

  /// Makes sure that the next flush sends something by the socket.
  void wake_peer();

  bool sends_by_ring() const { return ring_out_.has_value(); }
  bool receives_by_ring() const { return ring_in_.has_value(); }

  /// Whether `read_ring` or `flush` would move bytes through a ring.
  bool is_ring_ready() const;

  void list(figure_list& figures) const;

 private:
  void check_first_byte(char first);
  void read_plain(std::span<const char> bytes, const frame_receiver& deliver);

  /// Each of these returns whether all was taken.
  bool write_ring(send_batch& batch, bool polled);
  bool write_socket(send_batch& batch, const socket_writer& write);
  bool write_staged(const socket_writer& write);

  frame_stream frames_;
  std::optional<tls_channel> tls_;
  bool has_received_ = false;
  std::uint64_t socket_bytes_sent_ = 0;
  std::uint64_t socket_bytes_received_ = 0;

  /// What the socket has yet to take of TLS records and wake-ups.
  std::vector<char> staged_;
  std::size_t staged_sent_ = 0;
  bool owes_wake_up_ = false;

  std::optional<ring_reader> ring_in_;
  std::optional<ring_writer> ring_out_;
  /// It takes over once the frame that names it is sent.
  std::optional<ring_writer> next_ring_out_;
};

}  // namespace troupe::internal
