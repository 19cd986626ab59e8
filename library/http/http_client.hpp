#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): the libraries' names.
struct MHD_Connection;
struct MHD_Response;
struct gnutls_session_int;
// NOLINTEND(readability-identifier-naming)

namespace troupe::internal {

inline constexpr const char* plain_text_type = "text/plain; charset=utf-8";
inline constexpr const char* prometheus_text_type = "text/plain; version=0.0.4; charset=utf-8";

/// A body and its headers, which any number of clients may be sent. No browser stores it, guesses
/// its type, or lets another site's page load it.
class http_response {
 public:
  http_response(std::string body, const char* content_type);

  void add_header(const char* name, const char* value);

 private:
  friend class http_client;

  /// All of it as HTTP, for a connection that then ends.
  std::string as_last_message(unsigned status) const;

  /// It belongs to `response_`.
  std::string_view body_;
  std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response_;
};

/// What a server keeps of one request: from its headers until its response is sent, or its client
/// has gone. If a call throws, the connection is closed.
class http_request {
 public:
  virtual ~http_request() = default;

  /// If this responds, it gets no further call, and the connection ends.
  virtual void on_body(std::string_view piece) = 0;

  /// The request is whole. This must respond or suspend, and is called again after a `resume`.
  virtual void on_end() = 0;
};

/// One connection of an `http_daemon`, for the daemon's thread alone. Its texts are those of the
/// present request.
class http_client {
 public:
  explicit http_client(MHD_Connection* connection) : connection_(connection) {}

  std::string_view method() const { return method_; }
  bool only_reads() const { return method_ == "GET" || method_ == "HEAD"; }

  /// Decoded, and without its query.
  std::string_view path() const { return path_; }

  std::optional<std::string_view> header(std::string_view name) const;
  std::optional<std::string_view> argument(std::string_view name) const;

  void respond(unsigned status, const http_response& response);

  /// Until `resume`, the connection is left alone, and so its request lives on.
  void suspend();
  void resume();

  /// Ends the connection. Its request gets no further call, and is soon destroyed.
  void drop();

 private:
  friend class http_daemon;
  friend class tls_handshakes;

  int socket() const;
  /// Null without TLS.
  gnutls_session_int* tls_session() const;
  void send_directly(std::string_view bytes);

  MHD_Connection* connection_;
  std::string_view method_;
  std::string_view path_;
  std::unique_ptr<http_request> request_;
  bool is_within_body_ = false;
  bool is_suspended_ = false;
  bool is_dropped_ = false;
  /// Whether it was answered before its body was read.
  bool may_still_send_ = false;
};

}  // namespace troupe::internal
