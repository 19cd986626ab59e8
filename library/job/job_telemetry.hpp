#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "actors/monitor/telemetry_cache.hpp"
#include "learning/job/prepared_job.hpp"
#include "learning/storage/run_writer.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// Keeps the job's part of a telemetry cache current: its status, step, curves and recoveries.
/// Without a cache, it does nothing.
class job_telemetry {
 public:
  job_telemetry(std::shared_ptr<const prepared_job> job, std::shared_ptr<telemetry_cache> cache);

  /// Null without telemetry.
  telemetry_cache* cache() const { return cache_.get(); }

  /// Takes a line of `metrics.jsonl`, so that a resumed run's curves are those of an unbroken one.
  void add_line(const nlohmann::ordered_json& line) const;
  void clear_curves() const;

  /// Replaces that of each set that was measured.
  void show_calibration(const evaluations& results) const;

  /// A generation begins with these two, in this order. `reported_step` is the last step of the
  /// earlier `metrics.jsonl`, and `checkpoint_age` is none if it starts from no checkpoint.
  void go_back_to(const job_position& start, std::uint64_t reported_step);
  void begin_generation(const job_position& start, const run_writer& store,
                        std::optional<duration> checkpoint_age);

  /// Why the next recovery happens. Any thread may call it.
  void note_loss(const std::string& cause);

  void note_running(const std::vector<node_index>& present) const;
  void note_checkpoint(std::uint64_t step) const;
  void note_concluding() const;
  void note_end(const run_summary& summary) const;

 private:
  void change(const std::function<void(job_view&)>& edit) const;
  void note_recovery(std::uint64_t to_step);

  std::shared_ptr<const prepared_job> job_;
  std::shared_ptr<telemetry_cache> cache_;
  /// How far the job had come before it last went back.
  std::uint64_t reached_step_ = 0;

  std::mutex mutex_;
  std::string loss_;
};

}  // namespace troupe::internal
