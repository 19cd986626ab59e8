#include "library/telemetry/http_server.hpp"

#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "actors/runtime/signals_blocked.hpp"
#include "config/error.hpp"
#include "library/telemetry/followers.hpp"
#include "library/telemetry/host_names.hpp"

namespace troupe::internal {
namespace {

using http_clock = std::chrono::steady_clock;
using http_response = std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)>;

constexpr unsigned most_http_clients = 64;
constexpr unsigned http_silence_seconds = 30;
constexpr std::size_t longest_http_request = 32 << 10;

/// However many clients ask, a page is rendered and held once in this time.
constexpr auto page_lifetime = std::chrono::milliseconds(100);

constexpr auto follower_wait = std::chrono::seconds(1);

constexpr std::string_view plain_text_type = "text/plain; charset=utf-8";

http_response make_response(std::string body, std::string_view content_type) {
  constexpr auto headers = std::to_array<std::pair<const char*, const char*>>(
      {{"Allow", "GET, HEAD"},
       {"Cache-Control", "no-store"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Content-Security-Policy",
        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"}});
  http_response made(
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!made)
    throw std::bad_alloc();
  MHD_add_response_header(made.get(), "Content-Type", std::string(content_type).c_str());
  for (const auto& [name, value] : headers)
    MHD_add_response_header(made.get(), name, value);
  return made;
}

MHD_Result refuse_request(MHD_Connection* client, unsigned status, const std::string& cause) {
  return MHD_queue_response(client, status, make_response(cause + "\n", plain_text_type).get());
}

std::optional<std::string> value_in(MHD_Connection* client, MHD_ValueKind kind, const char* key) {
  const char* value = nullptr;
  if (MHD_lookup_connection_value_n(client, kind, key, std::strlen(key), &value, nullptr) !=
      MHD_YES)
    return std::nullopt;
  return value == nullptr ? "" : value;
}

}  // namespace

class http_server::state {
 public:
  state(listener socket, std::vector<std::string> names, std::vector<http_page> pages)
      : names_(std::move(names)),
        is_exposed_(!is_loopback(socket.bound().host)),
        pages_(std::move(pages)),
        stop_(::eventfd(0, EFD_CLOEXEC)) {
    const address where = socket.bound();
    // The daemon accepts several clients at once, before it sees that those dropped are gone.
    if (stop_.is_open())
      daemon_.reset(MHD_start_daemon(
          MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, nullptr, nullptr, &state::on_request, this,
          MHD_OPTION_LISTEN_SOCKET, socket.release(), MHD_OPTION_NOTIFY_CONNECTION,
          &state::on_connection, this, MHD_OPTION_NOTIFY_COMPLETED, &state::on_completed, this,
          MHD_OPTION_CONNECTION_LIMIT, most_http_clients + 16, MHD_OPTION_CONNECTION_TIMEOUT,
          http_silence_seconds, MHD_OPTION_CONNECTION_MEMORY_LIMIT, longest_http_request,
          MHD_OPTION_END));
    if (!daemon_)
      throw failure("cannot serve HTTP on {}: {}", to_string(where), std::strerror(errno));
    const signals_blocked mask;
    thread_ = std::thread(&state::serve, this);
  }

  state(const state&) = delete;
  state& operator=(const state&) = delete;

  ~state() {
    ::eventfd_write(stop_.number(), 1);
    thread_.join();
  }

 private:
  struct rendered_page {
    http_response response{nullptr, MHD_destroy_response};
    unsigned status = 0;
    http_clock::time_point expires;
  };

  struct waiting_request {
    MHD_Connection* client = nullptr;
    http_clock::time_point due;
  };

  void serve() {
    ::pthread_setname_np(::pthread_self(), "troupe-http");
    while (!serve_once(stop_.number(), http_clock::time_point::max())) {
    }
    is_ending_ = true;
    rendered_.clear();
    const auto deadline = http_clock::now() + followers::longest_absence;
    while (!waiting_.empty() ||
           (followers_.any_may_return(http_clock::now()) && http_clock::now() < deadline))
      serve_once(-1, http_clock::now() + std::chrono::milliseconds(10));
  }

  /// Serves what is ready, and sleeps until there is more or `latest` has come. Returns whether
  /// `stop` is readable.
  bool serve_once(int stop, http_clock::time_point latest) {
    using std::chrono::milliseconds;
    const auto began = http_clock::now();
    for (; !waiting_.empty() && (is_ending_ || waiting_.front().due <= began); waiting_.pop_front())
      MHD_resume_connection(waiting_.front().client);
    MHD_run(daemon_.get());
    // So a flood of requests leaves most of the core to training.
    std::this_thread::sleep_for(std::clamp<http_clock::duration>(
        4 * (http_clock::now() - began), milliseconds(1), milliseconds(20)));
    const auto now = http_clock::now();
    if (!waiting_.empty())
      latest = std::min(latest, waiting_.front().due);
    if (MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
        MHD_get_timeout(daemon_.get(), &timeout_ms) == MHD_YES)
      latest = std::min(latest, now + milliseconds(static_cast<int>(timeout_ms)));
    const int events = MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    std::array<pollfd, 2> watched{{{stop, POLLIN, 0}, {events, POLLIN, 0}}};
    const auto sleep = std::chrono::ceil<milliseconds>(std::max(latest, now) - now);
    ::poll(watched.data(), watched.size(),
           latest == http_clock::time_point::max() ? -1 : static_cast<int>(sleep.count()));
    return watched[0].revents != 0;
  }

  /// A newcomer displaces whoever has gone longest without a whole request.
  static void on_connection(void* self, MHD_Connection* client, void** /*context*/,
                            MHD_ConnectionNotificationCode event) {
    auto& clients = static_cast<state*>(self)->clients_;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
      clients.remove(client);
      return;
    }
    clients.push_back(client);
    if (clients.size() > most_http_clients) {
      ::shutdown(
          MHD_get_connection_info(clients.front(), MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
          SHUT_RDWR);
      clients.pop_front();
    }
  }

  static void on_completed(void* self, MHD_Connection* client, void** /*progress*/,
                           MHD_RequestTerminationCode /*how*/) {
    auto& server = *static_cast<state*>(self);
    server.has_waited_.erase(client);
    if (const auto told = server.last_answers_.extract(client))
      server.followers_.forget(told.mapped());
  }

  /// It is called after the headers, for each piece of a body, and at the request's end.
  static MHD_Result on_request(
      void* self, MHD_Connection* client, const char* path, const char* method,
      const char* /*version*/, const char* /*body*/,
      // NOLINTNEXTLINE(readability-non-const-parameter): the library's type.
      std::size_t* body_bytes, void** progress) {
    try {
      if (std::strcmp(method, "GET") != 0 && std::strcmp(method, "HEAD") != 0)
        return refuse_request(client, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
      // An answer before the request's end would close the connection.
      if (std::exchange(*progress, self) == nullptr)
        return MHD_YES;
      return *body_bytes == 0 ? static_cast<state*>(self)->answer(client, path) : MHD_NO;
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  MHD_Result answer(MHD_Connection* client, std::string_view path) {
    if (const auto place = std::ranges::find(clients_, client); place != clients_.end())
      clients_.splice(clients_.end(), clients_, place);
    const auto page = std::ranges::find(pages_, path, &http_page::path);
    const auto host = value_in(client, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    const bool takes_any_host = is_exposed_ && page != pages_.end() && page->is_scraped;
    if (host && !takes_any_host && !names_this_server(*host, names_))
      return refuse_request(client, MHD_HTTP_FORBIDDEN,
                            "this server does not answer to that host name; use its IP address, "
                            "or make the name the host of telemetry.listen");
    if (page == pages_.end()) {
      std::string known = "there is no such page; these are served:";
      for (const http_page& each : pages_)
        known += fmt::format(" {}", each.path);
      return refuse_request(client, MHD_HTTP_NOT_FOUND, known);
    }
    if (must_wait(client)) {
      MHD_suspend_connection(client);
      return MHD_YES;
    }
    rendered_page& newest = rendered_[page->path];
    if (!newest.response || http_clock::now() >= newest.expires) {
      try {
        http_reply reply = page->render();
        newest = {make_response(std::move(reply.body), page->content_type), reply.status,
                  http_clock::now() + page_lifetime};
      } catch (const std::exception& cause) {
        return refuse_request(client, MHD_HTTP_INTERNAL_SERVER_ERROR,
                              fmt::format("cannot render {}: {}", page->path, cause.what()));
      }
    }
    return MHD_queue_response(client, newest.status, newest.response.get());
  }

  /// Notes a follower's request. It comes here again after its wait.
  bool must_wait(MHD_Connection* client) {
    const auto follower = value_in(client, MHD_GET_ARGUMENT_KIND, "follower");
    if (!follower)
      return false;
    const auto now = http_clock::now();
    followers_.note(*follower, now);
    if (is_ending_)
      last_answers_[client] = *follower;
    if (is_ending_ || !value_in(client, MHD_GET_ARGUMENT_KIND, "wait") ||
        waiting_.size() == followers::most || !has_waited_.insert(client).second)
      return false;
    waiting_.push_back({client, now + follower_wait});
    return true;
  }

  const std::vector<std::string> names_;
  const bool is_exposed_;
  const std::vector<http_page> pages_;
  const file_descriptor stop_;
  std::map<std::string_view, rendered_page> rendered_;
  /// The next to be dropped comes first.
  std::list<MHD_Connection*> clients_;
  followers followers_;
  /// The next to be answered comes first.
  std::deque<waiting_request> waiting_;
  std::set<MHD_Connection*> has_waited_;
  bool is_ending_ = false;
  /// Those under way, with their followers' names.
  std::map<MHD_Connection*, std::string> last_answers_;
  /// Stopping it calls `on_connection` and `on_completed`, so it follows what those use.
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_{nullptr, MHD_stop_daemon};
  std::thread thread_;
};

http_server::http_server(listener socket, std::vector<std::string> names,
                         std::vector<http_page> pages)
    : state_(std::make_unique<state>(std::move(socket), std::move(names), std::move(pages))) {}

http_server::~http_server() = default;

}  // namespace troupe::internal
