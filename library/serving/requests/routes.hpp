#pragma once

#include <cstdint>
#include <string_view>

namespace troupe::internal {

enum class route_kind : std::uint8_t {
  none,
  predict,
  recommend,
  infer,
  server_metadata,
  live,
  ready,
  model_metadata,
  model_ready,
};

/// What a path names.
struct request_route {
  /// It refers to `path`.
  explicit request_route(std::string_view path);

  bool takes_post() const { return kind >= route_kind::predict && kind <= route_kind::infer; }

  route_kind kind = route_kind::none;
  /// Empty if the path has none.
  std::string_view model;
  std::string_view version;
};

}  // namespace troupe::internal
