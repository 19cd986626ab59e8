#include "library/job/request_meter.hpp"

namespace troupe::internal {
namespace {

/// In the order of `any_request`.
constexpr auto request_names = std::to_array<std::string_view>(
    {"get_status", "await_outcome", "stop_job", "get_cast", "get_progress", "get_versions",
     "get_values", "await_steps", "find_trainer", "find_worker", "find_stub", "find_server",
     "find_barrier"});
static_assert(request_names.size() == std::variant_size_v<any_request>);

}  // namespace

void request_meter::count_reply(const any_reply& reply) {
  if (const auto* const tensor = std::get_if<server_values>(&reply)) {
    for (const tensor_slice& part : tensor->slices)
      server_values_.sent_bytes += part.values.size() * sizeof(float);
  }
}

void request_meter::list(figure_list& figures) const {
  for (std::size_t kind = 0; kind < requests_.size(); ++kind)
    requests_[kind].list(figures, request_names[kind]);
  server_values_.list(figures, "server_values");
}

}  // namespace troupe::internal
