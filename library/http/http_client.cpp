#include "library/http/http_client.hpp"

#include <microhttpd.h>
#include <sys/socket.h>

#include <new>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

MHD_Response* response_owning(std::string body) {
  auto* const held = new std::string(std::move(body));
  MHD_Response* const made = MHD_create_response_from_buffer_with_free_callback_cls(
      held->size(), held->data(), [](void* text) { delete static_cast<std::string*>(text); }, held);
  if (made == nullptr) {
    delete held;
    throw std::bad_alloc();
  }
  return made;
}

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
    : response_(response_owning(std::move(body)), MHD_destroy_response) {
  add_header("Content-Type", content_type);
  add_header("Cache-Control", "no-store");
  add_header("X-Content-Type-Options", "nosniff");
  add_header("Cross-Origin-Resource-Policy", "same-origin");
}

void http_response::add_header(const char* name, const char* value) {
  if (MHD_add_response_header(response_.get(), name, value) != MHD_YES)
    throw failure("cannot add the HTTP header {}", name);
}

std::optional<std::string_view> http_client::header(std::string_view name) const {
  return value_in(connection_, MHD_HEADER_KIND, name);
}

std::optional<std::string_view> http_client::argument(std::string_view name) const {
  return value_in(connection_, MHD_GET_ARGUMENT_KIND, name);
}

void http_client::respond(unsigned status, const http_response& response) {
  if (MHD_queue_response(connection_, status, response.response_.get()) != MHD_YES)
    throw failure("cannot send an HTTP response of status {}", status);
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

}  // namespace troupe::internal
