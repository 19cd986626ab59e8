#pragma once

#include <condition_variable>
#include <deque>
#include <thread>
#include <troupe/telemetry.hpp>

#include "learning/storage/run_folder.hpp"
#include "library/job/pending_requests.hpp"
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
};

/// The nodes of a job that run inside a program: all of them, or one. It frees their threads, ports
/// and folder as soon as the job is over. `troupe::job` and `troupe::hosted_job` are both built on
/// it. Any thread may use it.
class local_nodes {
 public:
  local_nodes(caf::actor_system& system, job description, const std::filesystem::path& out,
              const local_settings& settings);

  /// To the job, the same as killing the nodes.
  ~local_nodes();

  const prepared_job& prepared() const { return *setup_.job; }
  pending_requests& requests() const { return *requests_; }

  /// Those that the hosted nodes get while no node is lost, each with its node.
  const std::map<actor_address, node_index>& actors() const { return actors_; }

  /// To be called until it succeeds.
  void start();

  /// Asks for a checkpoint, after which the whole job stops, or only the hosted nodes leave it.
  /// It does not block, and does nothing before the start.
  void stop(bool whole_job);

  /// Ready once the started job is over in this process, and its folder is free.
  std::future<job_end> outcome();

  /// What the first hosted node knows, also before the start and after the end. Refuses a job that
  /// has telemetry off.
  telemetry_snapshot telemetry() const;

  /// Ends the nodes at once. Returns when every pending request has its answer.
  void abandon();

 private:
  using running_nodes = std::map<node_index, std::unique_ptr<running_node>>;

  running_nodes start_nodes(std::optional<run_lock>& lock);
  void supervise(running_nodes nodes, std::optional<run_lock> lock);

  /// Blocks until a node's part is over. None once the job is abandoned.
  std::optional<node_index> next_to_end();

  caf::actor_system& system_;
  shared_loop* const loop_;
  const bool fresh_;
  /// Ascending. The first one's end is the job's.
  const std::vector<node_index> hosted_;
  const node_setup setup_;
  const std::map<actor_address, node_index> actors_;
  const std::shared_ptr<pending_requests> requests_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<node_index> ended_;
  bool abandoned_ = false;
  std::weak_ptr<node> first_node_;
  /// That node's, or until it starts, a blank one.
  std::shared_ptr<telemetry_cache> cache_;
  std::thread supervisor_;
};

}  // namespace troupe::internal
