#include "library/serving/requests/routes.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "library/serving/requests/responder.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::pair<std::string_view, route_kind>, 5> fixed_routes{{
    {"/predict", route_kind::predict},
    {"/recommend", route_kind::recommend},
    {"/v2", route_kind::server_metadata},
    {"/v2/health/live", route_kind::live},
    {"/v2/health/ready", route_kind::ready},
}};

/// Removes `prefix` and the segment after it, and returns that. Empty if there is no such prefix.
std::string_view take_segment(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix))
    return {};
  const std::size_t end = std::min(path.find('/', prefix.size()), path.size());
  const std::string_view segment = path.substr(prefix.size(), end - prefix.size());
  path.remove_prefix(segment.empty() ? 0 : end);
  return segment;
}

}  // namespace

request_route::request_route(std::string_view path) {
  path.remove_suffix(path.ends_with('/') ? 1 : 0);
  for (const auto& [fixed, its_kind] : fixed_routes) {
    if (path == fixed)
      kind = its_kind;
  }
  model = take_segment(path, "/v2/models/");
  if (model.empty())
    return;
  version = take_segment(path, "/versions/");
  if (path.empty())
    kind = route_kind::model_metadata;
  else if (path == "/ready")
    kind = route_kind::model_ready;
  else if (path == "/infer")
    kind = route_kind::infer;
}

std::string_view route_name(std::string_view path) {
  switch (request_route(path).kind) {
    case route_kind::none:
      return "other";
    case route_kind::predict:
      return "predict";
    case route_kind::recommend:
      return "recommend";
    case route_kind::infer:
      return "infer";
    default:
      return "metadata";
  }
}

}  // namespace troupe::internal
