#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "config/error.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace troupe::internal {

/// The files in a TLS folder.
namespace tls_files {
inline constexpr const char* authority = "ca.pem";
inline constexpr const char* certificate = "node.pem";
inline constexpr const char* key = "node-key.pem";
}  // namespace tls_files

/// OpenSSL's reason for its last failure on this thread.
std::string openssl_reason();

/// A node's certificate and the one authority that it trusts, read once.
class tls_context {
 public:
  /// Refuses files that are missing, unreadable, expired or do not belong together.
  explicit tls_context(const std::filesystem::path& folder);

 private:
  friend class tls_channel;
  std::shared_ptr<ssl_ctx_st> context_;
};

class tls_failure : public error {
 public:
  explicit tls_failure(const std::string& message) : error(error_kind::failure, message) {}
};

struct tls_buffers;

/// Mutual TLS 1.3 for one connection, from bytes to bytes. It never touches the socket.
/// CAF's own TLS module cannot say why a handshake failed, and leaves that failure on
/// the thread's error queue, where it can end a healthy link.
class tls_channel {
 public:
  /// Each end takes a new key after sending this many records, which hold at most 1 GiB. RFC 8446
  /// allows AES-GCM 360 times as many.
  static constexpr std::size_t records_per_key = std::size_t{1} << 16U;

  tls_channel(const tls_context& context, bool dialled);

  /// Whether both certificates are checked as far as this end can tell, and data may be sent.
  bool ready() const;

  /// Passes on the plain text in `received`. Throws `tls_failure`.
  void decrypt(std::span<const char> received,
               const std::function<void(std::span<const char>)>& deliver);

  /// Appends the handshake's output and then `plain`, which must be empty until `ready`.
  void encrypt(std::span<const char> plain, std::vector<char>& out);

 private:
  void check(int result) const;

  std::shared_ptr<tls_buffers> buffers_;
  std::shared_ptr<ssl_st> session_;
  std::size_t records_under_key_ = 0;
};

}  // namespace troupe::internal
