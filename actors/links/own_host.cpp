#include "actors/links/own_host.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <thread>

#include "actors/node/log.hpp"
#include "actors/node/reminder.hpp"
#include "config/units.hpp"
#include "learning/files/file_io.hpp"

namespace troupe::internal {
namespace {

/// A host's addresses for datagram sockets. There are none unless `status` is 0.
struct host_lookup {
  host_lookup(const std::string& host, const char* port) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_DGRAM;
    addrinfo* found = nullptr;
    status = ::getaddrinfo(host.c_str(), port, &wanted, &found);
    first.reset(found);
  }

  int status = 0;
  std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> first{nullptr, ::freeaddrinfo};
};

/// Connecting a datagram socket sends nothing, but has the kernel choose the route.
std::optional<std::string> source_of_route(const addrinfo& target) {
  const file_descriptor probe(::socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  if (::connect(probe.number(), target.ai_addr, target.ai_addrlen) != 0 ||
      ::getsockname(probe.number(), source, &size) != 0 ||
      ::getnameinfo(source, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    return std::nullopt;
  return text.data();
}

/// Says in `problem` why there is none.
std::optional<std::string> find_route(const address& where, std::string& problem) {
  const host_lookup named(where.host, std::to_string(where.port).c_str());
  problem = named.status != 0 ? ::gai_strerror(named.status) : "there is no route to it";
  for (const addrinfo* found = named.first.get(); found != nullptr; found = found->ai_next) {
    if (auto host = source_of_route(*found))
      return host;
  }
  return std::nullopt;
}

}  // namespace

bool is_this_machine(const std::string& host) {
  const host_lookup named(host, nullptr);
  for (const addrinfo* found = named.first.get(); found != nullptr; found = found->ai_next) {
    const file_descriptor probe(::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (::bind(probe.number(), found->ai_addr, found->ai_addrlen) == 0)
      return true;
  }
  return false;
}

std::string own_host_towards(const address& tracker, duration patience, std::string_view setting) {
  const auto began = std::chrono::steady_clock::now();
  reminder next_line;
  next_line.restart({});
  for (std::string problem;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    if (const auto host = find_route(tracker, problem))
      return *host;
    const duration waited = std::chrono::steady_clock::now() - began;
    if (waited > patience)
      throw failure("cannot find the Tracker's host {} within {} ({}): {}", tracker.host, setting,
                    format_duration(patience), problem);
    if (next_line.is_due(waited))
      log_info("waiting for the Tracker's host {}: {}", tracker.host, problem);
  }
}

}  // namespace troupe::internal
