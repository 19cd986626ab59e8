#pragma once

#include <condition_variable>
#include <deque>
#include <thread>
#include <troupe/telemetry.hpp>

#include "learning/storage/run_folder.hpp"
#include "library/job/running_node.hpp"

namespace troupe::internal {

struct local_settings {
  /// Every node is hosted if this is empty.
  std::string node;
  /// What errors call `node`.
  std::string_view node_option;
  bool fresh = false;
  /// As for `running_node`.
  shared_loop* loop = nullptr;
  /// As for `job_actors`.
  bool program_spawns = false;
};

/// The nodes of a job that run inside a program: all of them, or one. It frees their threads, ports
/// and folder as soon as the job is over. `troupe::job` and `troupe::hosted_job` are both built on
/// it. Any thread may use it.
class local_nodes {
 public:
  local_nodes(caf::actor_system& system, job description, const std::filesystem::path& out,
              const local_settings& settings);

  /// To the job, the same as killing the nodes. Every request has had its answer when it returns.
  ~local_nodes();

  const prepared_job& prepared() const { return *setup_.job; }
  job_actors& actors() const { return *actors_; }

  /// To be called until it succeeds.
  void start();

  /// Asks for a checkpoint, after which the whole job stops. It does not block.
  void stop();

  /// Ready once the started job is over in this process, and its folder is free. To be called once.
  std::future<job_end> outcome() { return end_.get_future(); }

  /// What the first hosted node knows, also before the start and after the end. Refuses a job that
  /// has telemetry off.
  telemetry_snapshot telemetry() const;

 private:
  using running_nodes = std::map<node_index, std::unique_ptr<running_node>>;

  running_nodes start_nodes(std::optional<run_lock>& lock);
  void supervise(running_nodes nodes, std::optional<run_lock> lock);
  void close(const job_end& end);

  /// Blocks until a node's part is over. None once the job is abandoned.
  std::optional<node_index> next_to_end();

  caf::actor_system& system_;
  shared_loop* const loop_;
  const bool fresh_;
  /// Ascending. The first one's end is the job's.
  const std::vector<node_index> hosted_;
  const node_setup setup_;
  const std::shared_ptr<job_actors> actors_;
  std::promise<job_end> end_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<node_index> ended_;
  bool abandoned_ = false;
  /// The first hosted node's, or until it starts, a blank one.
  std::shared_ptr<telemetry_cache> cache_;
  std::thread supervisor_;
};

}  // namespace troupe::internal
