#include "actors/runtime/links/connection.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

/// How much is encoded ahead of a socket.
constexpr std::size_t write_window = std::size_t{512} * 1024;

/// Records are made and read in portions that stay in the cache.
constexpr std::size_t tls_portion = std::size_t{128} * 1024;

/// Enough for many small frames, and little of a payload whose frame is yet to be read.
constexpr std::size_t plain_read = std::size_t{4} * 1024;

constexpr char tls_handshake_record = 0x16;

}  // namespace

connection::connection(const tls_context* tls, bool dialled) {
  if (tls != nullptr)
    tls_.emplace(*tls, dialled);
}

void connection::check_first_byte(char first) {
  if (first != (tls_ ? preamble_start : tls_handshake_record))
    return;
  // Without TLS in common, only a refusal in plain text can tell the peer what is wrong.
  tls_.reset();
  throw tls_mismatch(
      "only one of the two nodes uses TLS; give every node the same cluster.tls or TROUPE_TLS");
}

read_plan connection::next_read() const {
  if (ring_in_)
    return {{}, plain_read};
  return tls_ ? read_plan{{}, tls_portion} : read_plan{frames_.unfilled(), plain_read};
}

void connection::read(std::span<const char> bytes, const frame_receiver& deliver) {
  if (!bytes.empty() && !std::exchange(has_received_, true))
    check_first_byte(bytes.front());
  if (tls_)
    tls_->decrypt(bytes, [&](std::span<const char> plain) { read_plain(plain, deliver); });
  else
    read_plain(bytes, deliver);
}

void connection::read_plain(std::span<const char> bytes, const frame_receiver& deliver) {
  socket_bytes_received_ += bytes.size();
  if (ring_in_)
    return;
  if (std::optional<payload> ring = frames_.read(bytes, deliver))
    ring_in_.emplace(std::move(*ring));
}

void connection::read_ring(bool polled, const frame_receiver& deliver) {
  while (ring_in_) {
    ring_in_->want_waking(!polled);
    const auto [first, second] = ring_in_->peek();
    if (first.empty())
      return;
    std::optional<payload> next = frames_.read(first, deliver);
    if (!next)
      next = frames_.read(second, deliver);
    ring_in_->consume(first.size() + second.size());
    if (ring_in_->take_wake_request())
      wake_peer();
    if (!next)
      return;
    ring_in_ = ring_reader(std::move(*next));
  }
}

void connection::wake_peer() {
  if (ring_out_)
    owes_wake_up_ = true;
  else if (!frames_.has_output())
    frames_.queue(frame::heartbeat{});
}

void connection::flush(bool polled, const socket_writer& write) {
  while (!tls_ || tls_->ready()) {
    if (frames_.can_move_to_ring()) {
      if (std::optional<payload> memory = frames_.move_to_ring(sizeof(ring_layout)))
        next_ring_out_.emplace(std::move(*memory));
    }
    if (!frames_.has_output())
      break;
    // A ring gets each frame at once, so that the peer works while the next is encoded.
    if (!(ring_out_ ? write_ring(frames_.output(1), polled)
                    : write_socket(frames_.output(write_window), write)))
      break;
    if (next_ring_out_)
      ring_out_ = std::exchange(next_ring_out_, std::nullopt);
    if (owes_wake_up_)
      write_staged(write);
  }
  write_staged(write);
}

bool connection::write_ring(send_batch& batch, bool polled) {
  ring_out_->want_waking(false);
  batch.consume(ring_out_->write(batch.unsent()));
  if (!batch.unsent().empty() && !polled) {
    ring_out_->want_waking(true);
    batch.consume(ring_out_->write(batch.unsent()));
  }
  if (ring_out_->take_wake_request())
    owes_wake_up_ = true;
  return batch.unsent().empty();
}

bool connection::write_socket(send_batch& batch, const socket_writer& write) {
  if (!tls_) {
    const std::size_t count = write(batch.unsent());
    socket_bytes_sent_ += count;
    batch.consume(count);
  }
  while (tls_ && !batch.unsent().empty() && (staged_.size() < tls_portion || write_staged(write))) {
    const std::size_t count = std::min(batch.unsent().front().size(), tls_portion);
    tls_->encrypt(batch.unsent().front().first(count), staged_);
    socket_bytes_sent_ += count;
    batch.consume(count);
  }
  return batch.unsent().empty();
}

bool connection::write_staged(const socket_writer& write) {
  // Bytes that are still to go will wake the peer as well as a new one would.
  const std::string_view wake_up =
      std::exchange(owes_wake_up_, false) && staged_.empty() ? "w" : "";
  socket_bytes_sent_ += wake_up.size();
  if (tls_)
    tls_->encrypt(wake_up, staged_);
  else
    staged_.insert(staged_.end(), wake_up.begin(), wake_up.end());
  if (staged_.empty())
    return true;
  const std::array rest{std::span<const char>(staged_).subspan(staged_sent_)};
  if ((staged_sent_ += write(rest)) < staged_.size())
    return false;
  staged_.clear();
  staged_sent_ = 0;
  return true;
}

bool connection::is_ring_ready() const {
  return (ring_in_ && ring_in_->may_have_bytes()) ||
         (ring_out_ && frames_.has_output() && ring_out_->may_have_room());
}

void connection::list(figure_list& figures) const {
  frames_.list(figures);
  add_figure(figures, measure::socket_sent_bytes, socket_bytes_sent_);
  add_figure(figures, measure::socket_received_bytes, socket_bytes_received_);
}

}  // namespace troupe::internal
