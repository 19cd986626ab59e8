#include "actors/runtime/links/own_host.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <thread>

#include "actors/runtime/links/socket_address.hpp"
#include "actors/runtime/log.hpp"
#include "actors/runtime/log_throttle.hpp"
#include "config/names.hpp"
#include "config/units.hpp"
#include "learning/base/file_io.hpp"

namespace troupe::internal {
namespace {

file_descriptor probe_for(const addrinfo& target) {
  return file_descriptor(::socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

bool has_own_address(const host_lookup& named) {
  return std::ranges::any_of(named.addresses(), [](const addrinfo* found) {
    return ::bind(probe_for(*found).number(), found->ai_addr, found->ai_addrlen) == 0;
  });
}

/// Connecting a datagram socket sends nothing, but has the kernel choose the route.
std::string source_of_route(const host_lookup& named) {
  for (const addrinfo* target : named.addresses()) {
    const file_descriptor probe = probe_for(*target);
    if (::connect(probe.number(), target->ai_addr, target->ai_addrlen) == 0)
      return own_end_of(probe.number()).host;
  }
  return {};
}

/// Looks `where` up until its addresses will do. `otherwise` says why those that it has do not.
void await_host(std::string_view whose, const address& where, duration timeout,
                std::string_view setting, const std::function<bool(const host_lookup&)>& will_do,
                std::string_view otherwise) {
  const auto began = std::chrono::steady_clock::now();
  log_throttle waiting_log;
  waiting_log.restart({});
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    const host_lookup named(where, SOCK_DGRAM);
    if (will_do(named))
      return;
    const std::string_view problem = named.addresses().empty() ? named.problem() : otherwise;
    const duration waited = std::chrono::steady_clock::now() - began;
    if (waited > timeout)
      throw failure("cannot find {} host {} within {} ({}): {}", whose, where.host, setting,
                    format_duration(timeout), problem);
    if (waiting_log.is_due(waited))
      log_info("waiting for {} host {}: {}", whose, where.host, problem);
  }
}

}  // namespace

std::string machine_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return lower_case(name.data());
}

bool is_this_machine(const std::string& host) {
  return has_own_address(host_lookup({host, 0}, SOCK_DGRAM));
}

std::string own_host_towards(const address& tracker, duration timeout, std::string_view setting) {
  std::string own;
  await_host(
      "the Tracker's", tracker, timeout, setting,
      [&own](const host_lookup& named) { return !(own = source_of_route(named)).empty(); },
      "there is no route to it");
  return own;
}

void await_own_name(const std::string& host, duration timeout, std::string_view setting) {
  if (!is_literal(host))
    await_host("this process's own", {host, 0}, timeout, setting, has_own_address,
               "it names no address of this machine");
}

}  // namespace troupe::internal
