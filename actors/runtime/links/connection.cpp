#include "actors/runtime/links/connection.hpp"

namespace troupe::internal {
namespace {

/// CAF lets a socket's buffer grow without limit while the peer stalls; this bounds it.
constexpr std::size_t write_window = std::size_t{512} * 1024;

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

void connection::read(std::span<const char> bytes, const std::function<void(frame::any)>& deliver) {
  if (!bytes.empty() && !std::exchange(has_received_, true))
    check_first_byte(bytes.front());
  if (tls_)
    tls_->decrypt(bytes, [&](std::span<const char> plain) { frames_.read(plain, deliver); });
  else
    frames_.read(bytes, deliver);
}

void connection::write_to(std::vector<char>& out) {
  if (!tls_) {
    frames_.write_to(out, write_window);
    return;
  }
  plain_.clear();
  if (tls_->ready() && out.size() < write_window)
    frames_.write_to(plain_, write_window - out.size());
  tls_->encrypt(plain_, out);
}

}  // namespace troupe::internal
