#include "library/http/http_daemon.hpp"

#include <microhttpd.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// The library accepts several clients at once, before it sees that those displaced are gone.
constexpr std::size_t spare_connections = 16;

std::vector<MHD_OptionItem> tls_options(const std::optional<http_credentials>& tls) {
  if (!tls)
    return {{MHD_OPTION_END, 0, nullptr}};
  const auto text = [](MHD_OPTION option, const char* value) {
    return MHD_OptionItem{option, 0, const_cast<char*>(value)};
  };
  return {text(MHD_OPTION_HTTPS_MEM_CERT, tls->certificates.c_str()),
          text(MHD_OPTION_HTTPS_MEM_KEY, tls->key.c_str()),
          text(MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"),
          {MHD_OPTION_END, 0, nullptr}};
}

}  // namespace

struct http_daemon::connection {
  explicit connection(MHD_Connection* handle) : client(handle) {}

  http_client client;
  std::list<connection>::iterator place;
  bool is_displaced = false;
  bool has_whole_request = false;
};

/// No exception may leave these, since the library is C.
struct http_daemon::callbacks {
  static void on_connection(void* self, MHD_Connection* handle, void** context,
                            MHD_ConnectionNotificationCode event) {
    auto& daemon = *static_cast<http_daemon*>(self);
    try {
      if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *context = &daemon.admit(handle);
      else if (*context != nullptr)
        daemon.forget(*static_cast<connection*>(*context));
    } catch (const std::bad_alloc&) {
      // A connection without a context is closed at its first request.
    }
  }

  /// It is called after the headers, for each piece of a body, and at the request's end.
  static MHD_Result on_request(void* self, MHD_Connection* handle, const char* path,
                               const char* method, const char* /*version*/, const char* body,
                               std::size_t* body_bytes, void** progress) {
    auto& daemon = *static_cast<http_daemon*>(self);
    auto* const own = static_cast<connection*>(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
    if (own == nullptr || own->client.is_dropped_)
      return MHD_NO;
    http_client& client = own->client;
    try {
      if (std::exchange(*progress, &client) == nullptr) {
        if (daemon.handshakes_)
          daemon.handshakes_->remove(client);
        client.method_ = method;
        client.path_ = path;
        own->has_whole_request = false;
        client.request_ = daemon.handler_(client);
        client.may_still_send_ = !client.request_;
      } else if (*body_bytes > 0) {
        client.is_within_body_ = true;
        client.request_->on_body({body, std::exchange(*body_bytes, 0)});
        client.is_within_body_ = false;
        if (client.may_still_send_)
          return MHD_NO;
      } else if (!std::exchange(own->has_whole_request, true)) {
        // The library now stops reading, and calls again. Were the request suspended at once, it
        // would read on afterwards, and close on a client that has only finished sending.
        daemon.clients_.splice(daemon.clients_.end(), daemon.clients_, own->place);
      } else {
        client.request_->on_end();
      }
      return MHD_YES;
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  static void on_completed(void* /*self*/, MHD_Connection* /*handle*/, void** progress,
                           MHD_RequestTerminationCode /*how*/) {
    if (*progress != nullptr)
      static_cast<http_client*>(*progress)->request_.reset();
  }

  /// What it says later is about clients, who could fill any log.
  [[gnu::format(printf, 2, 0)]] static void on_complaint(void* self, const char* format,
                                                         va_list arguments) {
    auto& daemon = *static_cast<http_daemon*>(self);
    if (daemon.daemon_ != nullptr || !daemon.complaint_.empty())
      return;
    std::array<char, 256> line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    daemon.complaint_.assign(line.data(), std::strcspn(line.data(), "\n"));
  }
};

http_daemon::http_daemon(listener socket, http_settings settings, http_handler handler)
    : settings_(std::move(settings)),
      handler_(std::move(handler)),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      lingering_(settings_.most_clients / 4) {
  const std::string where = to_string(socket.bound());
  if (!wake_.is_open())
    throw failure("cannot serve HTTP on {}: {}", where, std::strerror(errno));
  if (settings_.tls)
    handshakes_.emplace(settings_.longest_silence);
  listening_ = socket.release();
  daemon_ = MHD_start_daemon(
      MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
          (settings_.tls ? MHD_USE_TLS : MHD_NO_FLAG),
      0, nullptr, nullptr, &callbacks::on_request, this, MHD_OPTION_EXTERNAL_LOGGER,
      &callbacks::on_complaint, this, MHD_OPTION_LISTEN_SOCKET, listening_,
      MHD_OPTION_NOTIFY_CONNECTION, &callbacks::on_connection, this, MHD_OPTION_NOTIFY_COMPLETED,
      &callbacks::on_completed, this, MHD_OPTION_CONNECTION_LIMIT,
      static_cast<unsigned>(settings_.most_clients + spare_connections),
      MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(settings_.longest_silence.count()),
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, settings_.buffer_bytes, MHD_OPTION_ARRAY,
      tls_options(settings_.tls).data(), MHD_OPTION_END);
  if (daemon_ == nullptr)
    throw failure("cannot serve HTTP on {}: {}", where, complaint_);
}

http_daemon::~http_daemon() {
  // The library aborts if it is stopped with one.
  for (connection& each : clients_) {
    if (each.client.is_suspended_)
      each.client.resume();
  }
  if (handshakes_)
    handshakes_->wake_all();
  MHD_stop_daemon(daemon_);
}

void http_daemon::run() {
  if (handshakes_)
    handshakes_->wake_ready();
  MHD_run(daemon_);
  if (handshakes_)
    handshakes_->rest_silent();
}

void http_daemon::wait(http_clock::time_point latest) {
  const auto now = http_clock::now();
  if (MHD_UNSIGNED_LONG_LONG due_ms = 0; MHD_get_timeout(daemon_, &due_ms) == MHD_YES)
    latest = std::min(latest, now + std::chrono::milliseconds(static_cast<std::int64_t>(due_ms)));
  if (latest <= now && lingering_.empty())
    return;
  const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  watched_.assign({{wake_.number(), POLLIN, 0}, {events, POLLIN, 0}});
  if (handshakes_)
    latest = std::min(latest, handshakes_->watch(watched_));
  const std::size_t first_lingering = watched_.size();
  latest = std::min(latest, lingering_.watch(watched_));
  const auto sleep = std::chrono::ceil<std::chrono::milliseconds>(std::max(latest, now) - now);
  ::poll(watched_.data(), watched_.size(),
         latest == http_clock::time_point::max() ? -1 : static_cast<int>(sleep.count()));
  if (eventfd_t wakes = 0; watched_.front().revents != 0)
    ::eventfd_read(wake_.number(), &wakes);
  lingering_.discard_input(std::span(watched_).subspan(first_lingering));
}

void http_daemon::wake() const {
  ::eventfd_write(wake_.number(), 1);
}

void http_daemon::stop_listening() {
  pollfd dialling{listening_, POLLIN, 0};
  for (int runs = 0; runs < SOMAXCONN / 10 && ::poll(&dialling, 1, 0) > 0; ++runs)
    run();
  const file_descriptor closed(MHD_quiesce_daemon(daemon_));
  listening_ = -1;
}

http_daemon::connection& http_daemon::admit(MHD_Connection* handle) {
  connection& added = clients_.emplace_back(handle);
  added.place = std::prev(clients_.end());
  if (handshakes_)
    handshakes_->add(added.client);
  if (clients_.size() > settings_.most_clients) {
    connection& stalest = *std::ranges::find_if(
        clients_, [](const connection& each) { return !each.client.is_suspended_; });
    stalest.client.drop();
    stalest.is_displaced = true;
    displaced_.splice(displaced_.end(), clients_, stalest.place);
  }
  return added;
}

void http_daemon::forget(connection& gone) {
  const int socket =
      gone.client.may_still_send_ && !gone.client.is_dropped_ ? gone.client.socket() : -1;
  if (handshakes_)
    handshakes_->remove(gone.client);
  (gone.is_displaced ? displaced_ : clients_).erase(gone.place);
  if (socket >= 0)
    lingering_.add(socket);
}

}  // namespace troupe::internal
