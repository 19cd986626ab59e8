#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/address.hpp"
#include "library/http/http_client.hpp"

namespace troupe::internal {

/// Why a request is not served.
struct http_refusal {
  unsigned status = 0;
  std::string cause;
};

/// Whether `path` only asks if the server is up. Whoever probes it seldom has the token.
bool is_health_path(std::string_view path);

/// Decides who may use a model's server.
class access_rules {
 public:
  /// `names` are the hosts that it answers to on loopback, besides addresses and `localhost`, and
  /// those whose web pages may call it. Without a `token_file` it needs no token.
  access_rules(const address& bound, const std::vector<std::string>& names,
               const std::filesystem::path& token_file);

  std::optional<http_refusal> refusal_of(const http_client& client) const;

 private:
  bool has_token(const http_client& client) const;
  bool is_own_origin(std::string_view origin, std::string_view host) const;

  bool checks_host_;
  std::vector<std::string> names_;
  std::string token_;
};

}  // namespace troupe::internal
