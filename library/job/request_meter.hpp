#pragma once

#include <array>

#include "actors/runtime/actor_meter.hpp"
#include "messages/requests.hpp"

namespace troupe::internal {

/// Counts what programs ask of one actor, in the figures that count the other roles' messages.
class request_meter {
 public:
  /// As it arrives, since it may wait for as long as the job runs.
  void count(const any_request& request) { ++requests_[request.index()].handled; }

  void count_reply(const any_reply& reply);
  void add_time(const any_request& request, duration time) {
    requests_[request.index()].handling += time;
  }

  void list(figure_list& figures) const;

 private:
  std::array<actor_meter::kind_counters, std::variant_size_v<any_request>> requests_{};
  /// The only reply that holds a tensor.
  actor_meter::kind_counters server_values_;
};

}  // namespace troupe::internal
