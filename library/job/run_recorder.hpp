#pragma once

#include <filesystem>
#include <memory>

#include "actors/tracker/job_recorder.hpp"
#include "learning/job/prepared_job.hpp"
#include "learning/storage/checkpoint_store.hpp"
#include "library/job/job_telemetry.hpp"
#include "library/job/progress_log.hpp"

namespace troupe::internal {

/// A training job's recorder: the files in its run's folder, which the caller must have locked.
class run_recorder final : public job_recorder {
 public:
  /// It keeps the job's part of `cache` current, if there is one.
  run_recorder(std::shared_ptr<const prepared_job> job, std::filesystem::path out,
               std::shared_ptr<telemetry_cache> cache = {});

  generation_start begin_generation(bool planned) override;
  void require_current() const override { store_.require_current(); }
  void list_nodes(const std::vector<node_listing>& nodes) override;
  void note_running(const std::vector<node_index>& present) override {
    telemetry_.note_running(present);
  }
  void report(const message::progress& done) override { progress_.add(done); }
  void note(const message::measured& results) override { progress_.add(results); }
  void note_loss(const std::string& cause) override { telemetry_.note_loss(cause); }
  void save_reports() override;
  void commit(const message::checkpoint_reached& reached,
              std::vector<shard_record> shards) override;
  void conclude(ending how, const std::string& cause, const evaluations& results) override;

  /// Leaves the summary of a job that ended without its Tracker.
  void conclude_abandoned(ending how, const std::string& cause);

 private:
  void write_report() const;
  starting_point find_start(bool from_checkpoint) const;
  /// Also deletes the cache, which a finished run no longer needs.
  void publish_model() const;
  void write_summary(ending how, const std::string& cause, const evaluations& results) const;

  std::shared_ptr<const prepared_job> job_;
  std::filesystem::path out_;
  checkpoint_store store_;
  job_telemetry telemetry_;
  progress_log progress_;
  /// Where this generation began, and the newest checkpoint.
  job_position start_;
  job_position saved_;
  /// The best steps that the checkpoints which are kept refer to.
  std::vector<std::uint64_t> best_steps_;
  /// A failure has undone work since the last commit.
  bool follows_failure_ = false;
};

}  // namespace troupe::internal
