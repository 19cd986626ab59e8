#include "library/http/http_client.hpp"

#include <fmt/format.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sys/socket.h>

#include <new>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

std::optional<std::string_view> value_in(MHD_Connection* connection, MHD_ValueKind kind,
                                         std::string_view key) {
  const char* value = nullptr;
  std::size_t size = 0;
  if (MHD_lookup_connection_value_n(connection, kind, key.data(), key.size(), &value, &size) !=
      MHD_YES)
    return std::nullopt;
  return value == nullptr ? std::string_view() : std::string_view(value, size);
}

}  // namespace

http_response::http_response(std::string body, const char* content_type)
    : response_(nullptr, MHD_destroy_response) {
  auto* const held = new std::string(std::move(body));
  response_.reset(MHD_create_response_from_buffer_with_free_callback_cls(
      held->size(), held->data(), [](void* text) { delete static_cast<std::string*>(text); },
      held));
  if (!response_) {
    delete held;
    throw std::bad_alloc();
  }
  body_ = *held;
  add_header("Content-Type", content_type);
  add_header("Cache-Control", "no-store");
  add_header("X-Content-Type-Options", "nosniff");
  add_header("Cross-Origin-Resource-Policy", "same-origin");
}

void http_response::add_header(const char* name, const char* value) {
  if (MHD_add_response_header(response_.get(), name, value) != MHD_YES)
    throw failure("cannot add the HTTP header {}", name);
}

std::string http_response::as_last_message(unsigned status) const {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Length: {}\r\n",
                                 status, MHD_get_reason_phrase_for(status), body_.size());
  const auto add = [](void* out, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    if (std::string_view(name) != "Connection")
      *static_cast<std::string*>(out) += fmt::format("{}: {}\r\n", name, value);
    return MHD_YES;
  };
  MHD_get_response_headers(response_.get(), add, &text);
  return text.append("\r\n").append(body_);
}

std::optional<std::string_view> http_client::header(std::string_view name) const {
  return value_in(connection_, MHD_HEADER_KIND, name);
}

std::optional<std::string_view> http_client::argument(std::string_view name) const {
  return value_in(connection_, MHD_GET_ARGUMENT_KIND, name);
}

void http_client::respond(unsigned status, const http_response& response) {
  // The library sends none in the middle of a body, and a chunked one may never end.
  if (is_within_body_) {
    may_still_send_ = true;
    send_directly(response.as_last_message(status));
  } else if (MHD_queue_response(connection_, status, response.response_.get()) != MHD_YES) {
    throw failure("cannot send an HTTP response of status {}", status);
  }
}

void http_client::suspend() {
  is_suspended_ = true;
  MHD_suspend_connection(connection_);
}

void http_client::resume() {
  is_suspended_ = false;
  MHD_resume_connection(connection_);
}

void http_client::drop() {
  is_dropped_ = true;
  ::shutdown(socket(), SHUT_RDWR);
}

int http_client::socket() const {
  return MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

gnutls_session_t http_client::tls_session() const {
  const auto* const tls = MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  return tls == nullptr ? nullptr : static_cast<gnutls_session_t>(tls->tls_session);
}

/// Never waits. A few bytes fit, unless the client has not read its earlier responses.
void http_client::send_directly(std::string_view bytes) {
  if (auto* const session = tls_session())
    gnutls_record_send(session, bytes.data(), bytes.size());
  else
    ::send(socket(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace troupe::internal
