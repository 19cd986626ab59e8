#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "library/serving/followed_run.hpp"
#include "library/serving/model_stamp.hpp"
#include "library/serving/serving_metrics.hpp"

namespace troupe::internal {

/// Loads a model, and on a thread of its own loads it again whenever its files have changed. One
/// that cannot be loaded is reported, and passed over. So is a run that starts over in the folder
/// of a finished one, until it has finished too.
class model_follower {
 public:
  using model_sink = std::function<void(const std::shared_ptr<const served_model>&)>;

  /// Gives `serve` the first model before it returns, or throws. Without an `interval` at which to
  /// look at the files, that one stays.
  model_follower(serving_options options, std::optional<std::chrono::nanoseconds> interval,
                 serving_metrics& metrics, model_sink serve);
  model_follower(const model_follower&) = delete;
  model_follower& operator=(const model_follower&) = delete;

  /// Waits for a load that has begun.
  ~model_follower();

 private:
  using clock = std::chrono::steady_clock;

  void follow(std::chrono::nanoseconds interval, const std::future<void>& stopped);
  void look();
  void load();
  bool passes_over(const followed_run& run);
  void switch_to(std::shared_ptr<const served_model> loaded);
  void report(const std::exception& thrown);
  void free_unused_models();

  const serving_options options_;
  serving_metrics& metrics_;
  const model_sink serve_;
  std::shared_ptr<const served_model> model_;
  /// They are freed here, so that no request waits for that.
  std::vector<std::shared_ptr<const served_model>> replaced_;
  /// The last finished run whose model was served from the present folder, if there was one.
  followed_run finished_;
  /// The id of the last run that was passed over.
  std::string awaited_run_;
  /// As of the last look, and of the last attempt to load.
  model_stamp seen_;
  model_stamp tried_;
  /// Why that attempt failed. Empty if it did not.
  std::string problem_;
  clock::time_point rests_until_;
  clock::time_point next_retry_ = clock::time_point::max();
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace troupe::internal
