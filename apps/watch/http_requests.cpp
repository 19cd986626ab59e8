#include "apps/watch/http_requests.hpp"

#include <fcntl.h>
#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

struct http_requests::exchange {
  static constexpr std::size_t most_bytes = std::size_t{64} << 20U;

  void run(const address& server, const std::string& path) {
    httplib::ClientImpl client(server.host, server.port);
    // The owner's deadline comes first.
    client.set_connection_timeout(10);
    client.set_read_timeout(10);
    client.set_socket_options([this](int number) { note_socket(number); });
    http_answer got;
    const auto result = client.Get(path, [&got](const char* bytes, std::size_t count) {
      return got.body.append(bytes, count).size() <= most_bytes;
    });
    got.code = result ? result->status : 0;
    got.outcome = result                                         ? http_answer::kind::received
                  : got.body.size() > most_bytes                 ? http_answer::kind::too_long
                  : result.error() == httplib::Error::Connection ? http_answer::kind::refused
                                                                 : http_answer::kind::broken;
    end(std::move(got));
  }

  void note_socket(int number) {
    const std::lock_guard guard(mutex);
    socket = file_descriptor(::dup(number));
    // Closing it would free its number while the client still uses that.
    if (abandoned)
      ::dup2(file_descriptor(::open("/dev/null", O_RDONLY)).number(), number);
  }

  void end(http_answer got) {
    const std::lock_guard guard(mutex);
    reply = std::move(got);
    ended.notify_all();
  }

  /// Returns whether its thread now ends at once. One that is looking up a name cannot be hurried.
  bool abandon() {
    const std::lock_guard guard(mutex);
    abandoned = true;
    return reply.outcome != http_answer::kind::pending ||
           (socket.is_open() && ::shutdown(socket.number(), SHUT_RDWR) == 0);
  }

  std::mutex mutex;
  std::condition_variable ended;
  /// A duplicate of the client's, which stays valid whenever the client closes its own.
  file_descriptor socket;
  bool abandoned = false;
  http_answer reply;
};

http_requests::~http_requests() {
  for (std::size_t number = 0; number < threads_.size(); ++number) {
    if (exchanges_[number]->abandon())
      threads_[number].join();
    else
      threads_[number].detach();
  }
}

void http_requests::start(const address& server, const std::string& path) {
  const auto added = exchanges_.emplace_back(std::make_shared<exchange>());
  threads_.emplace_back([added, server, path] {
    try {
      added->run(server, path);
    } catch (const std::exception&) {
      added->end({http_answer::kind::broken});
    }
  });
}

void http_requests::wait(std::size_t count, time_point deadline) const {
  for (std::size_t number = 0; number < count; ++number) {
    exchange& awaited = *exchanges_.at(number);
    std::unique_lock guard(awaited.mutex);
    awaited.ended.wait_until(guard, deadline,
                             [&] { return awaited.reply.outcome != http_answer::kind::pending; });
  }
}

http_answer http_requests::reply(std::size_t number) const {
  const std::lock_guard guard(exchanges_.at(number)->mutex);
  return exchanges_[number]->reply;
}

}  // namespace troupe::internal
