#include "config/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

constexpr auto nowhere = std::string_view::npos;

/// The usual spelling of an IP literal of the given family, or nothing for any other text.
std::optional<std::string> literal(int family, std::string_view host) {
  in6_addr bytes{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_printable(host) || inet_pton(family, std::string(host).c_str(), &bytes) != 1)
    return {};
  return inet_ntop(family, &bytes, text.data(), text.size());
}

bool is_name(std::string_view text) {
  return !text.empty() && text.size() <= 253 &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == nowhere;
}

std::optional<std::string> normal_host(std::string_view host) {
  if (host.find(':') != nowhere) {
    // A link-local address names its interface, as in `fe80::1%eth0`.
    const auto zone = zone_of(host);
    const auto numbers = literal(AF_INET6, host.substr(0, host.size() - zone.size()));
    if (!numbers || (!zone.empty() && !is_name(zone.substr(1))))
      return {};
    return *numbers + std::string(zone);
  }
  // A resolver would read `8080` or `10.1` as some IPv4 address that nobody meant.
  if (host.find_first_not_of("0123456789.") == nowhere)
    return literal(AF_INET, host);
  if (!is_name(host))
    return {};
  return lower_case(host);
}

std::uint16_t parse_port(std::string_view text, std::string_view setting) {
  std::uint16_t port = 0;
  const auto* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, port);
  if (parsed.ec != std::errc{} || parsed.ptr != end)
    throw bad_input("{}: the port \"{}\" is not a number from 0 to 65535", setting, excerpt(text));
  return port;
}

}  // namespace

address parse_address(std::string_view text, std::string_view setting) {
  auto host = text;
  std::optional<std::string_view> port;
  const auto colon = text.rfind(':');
  if (colon != nowhere && (colon == text.find(':') || text.substr(0, colon).ends_with(']'))) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  }
  if (host.starts_with('[') && host.ends_with(']') && host.find(':') != nowhere)
    host = host.substr(1, host.size() - 2);
  const auto normal = normal_host(host);
  if (!normal || (port && port->starts_with("//")))
    throw bad_input("{}: \"{}\" is not an address; write HOST, HOST:PORT or [IPV6]:PORT", setting,
                    excerpt(text));
  return {*normal, port ? parse_port(*port, setting) : std::uint16_t{0}};
}

std::string to_string(const address& value) {
  if (value.host.find(':') != nowhere)
    return fmt::format("[{}]:{}", value.host, value.port);
  return fmt::format("{}:{}", value.host, value.port);
}

bool is_loopback(std::string_view host) {
  if (const auto numbers = literal(AF_INET6, host))
    return *numbers == "::1" || numbers->starts_with("::ffff:127.");
  if (const auto numbers = literal(AF_INET, host))
    return numbers->starts_with("127.");
  return lower_case(host) == "localhost";
}

bool is_literal(std::string_view host) {
  return host.find(':') != nowhere || literal(AF_INET, host);
}

std::string_view zone_of(std::string_view host) {
  return host.substr(std::min(host.find('%'), host.size()));
}

bool is_wildcard(std::string_view host) {
  return host == "0.0.0.0" || literal(AF_INET6, host) == "::";
}

}  // namespace troupe::internal
