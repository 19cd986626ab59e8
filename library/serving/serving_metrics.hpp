#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "library/serving/requests/responder.hpp"

namespace troupe::internal {

/// What a model's server tells Prometheus. Any thread may call it.
class serving_metrics {
 public:
  serving_metrics();
  ~serving_metrics();

  /// `route` must be a constant.
  void add_request(std::string_view route, unsigned status, double seconds);

  void add_batch(std::span<exchange* const> answered);

  void add_keys(const served_model& scorer, std::span<const key_counts> counts);

  /// This one is served from now on.
  void note_model(const served_model& model);

  /// A new model could not be loaded.
  void note_failed_reload();

  std::string text(std::size_t clients, std::size_t waiting_requests) const;

 private:
  struct series;

  std::unique_ptr<series> series_;
};

}  // namespace troupe::internal
