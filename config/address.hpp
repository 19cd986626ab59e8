#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::internal {

/// A host name or IP literal, and a TCP port. Port 0 means any free one.
struct address {
  std::string host;
  std::uint16_t port = 0;

  bool operator==(const address&) const = default;
};

/// Reads `HOST`, `HOST:PORT`, `IPV6`, `[IPV6]` or `[IPV6]:PORT`. Errors begin with `setting`.
/// The host comes back in lower case, and an IPv6 literal in its shortest form.
address parse_address(std::string_view text, std::string_view setting);

/// `HOST:PORT`, with brackets round an IPv6 literal.
std::string to_string(const address& value);

/// Whether `host` is `localhost` or a loopback literal. Looks nothing up.
bool is_loopback(std::string_view host);

/// Whether `host` is an IP address, and no name.
bool is_literal(std::string_view host);

/// The interface that a link-local address names, such as `%eth0`, or empty.
std::string_view zone_of(std::string_view host);

/// Whether `host` is `0.0.0.0` or `::`.
bool is_wildcard(std::string_view host);

}  // namespace troupe::internal
