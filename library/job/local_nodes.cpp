#include "library/job/local_nodes.hpp"

#include <numeric>

#include "actors/runtime/links/node_addresses.hpp"
#include "actors/runtime/log.hpp"
#include "library/job/job_actors.hpp"
#include "library/job/node_selection.hpp"

namespace troupe::internal {
namespace {

std::vector<node_index> nodes_to_host(const cluster_spec& cluster, const local_settings& settings) {
  if (settings.node.empty()) {
    std::vector<node_index> all(cluster.nodes.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  const node_index index = find_node(cluster, settings.node, settings.node_option);
  require_tracker_port(cluster, cluster.nodes[tracker_node].where, settings.node_option);
  return {index};
}

}  // namespace

local_nodes::local_nodes(caf::actor_system& system, job description,
                         const std::filesystem::path& out, const local_settings& settings)
    : system_(system),
      loop_(settings.loop),
      fresh_(settings.fresh),
      hosted_(nodes_to_host(description.cluster, settings)),
      setup_(prepare_nodes(std::move(description), out, fresh_,
                           settings.node.empty() ? std::nullopt : std::optional{hosted_.front()})),
      actors_(std::make_shared<job_actors>(system, setup_, hosted_, settings.program_spawns)),
      cache_(std::make_shared<telemetry_cache>(prepared().spec.cluster, hosted_.front())) {}

local_nodes::~local_nodes() {
  {
    const std::lock_guard guard(mutex_);
    abandoned_ = true;
  }
  changed_.notify_one();
  if (supervisor_.joinable())
    supervisor_.join();
  actors_->end();
  actors_->wait_until_ended();
}

void local_nodes::start() {
  if (const auto summary = fresh_ ? std::nullopt : prepared().finished_in(setup_.out)) {
    cache_->change_job([&](job_view& seen) {
      seen.status = summary->status;
      seen.step = seen.total_steps = summary->steps;
      seen.samples = summary->samples;
      seen.samples_per_second = summary->samples_per_second();
      seen.train_seconds = summary->train_seconds;
      seen.recoveries = summary->recoveries;
    });
    close({ending::finished, {}, summary->steps});
    return;
  }
  std::optional<run_lock> lock;
  running_nodes nodes = start_nodes(lock);
  const std::lock_guard guard(mutex_);
  cache_ = nodes.begin()->second->cache();
  supervisor_ = std::thread(&local_nodes::supervise, this, std::move(nodes), std::move(lock));
}

local_nodes::running_nodes local_nodes::start_nodes(std::optional<run_lock>& lock) {
  const cluster_spec& cluster = prepared().spec.cluster;
  std::map<node_index, node_addresses> addresses;
  std::map<node_index, std::optional<telemetry_port>> served;
  for (const node_index index : hosted_) {
    addresses[index] = choose_addresses(cluster, index);
    served[index] = open_telemetry_port(prepared().spec, index, addresses[index].advertise.host,
                                        setup_.out.path());
  }
  // Other nodes read the label as soon as the Tracker's port accepts them, so it comes first.
  node_setup setup = setup_;
  const bool has_first = hosted_.front() == tracker_node;
  const bool shares = hosted_.size() < cluster.nodes.size();
  if (has_first)
    lock = claim_run(setup, fresh_, shares);
  if (!shares)
    setup.dead_term = last_dead_term(setup.out);
  std::map<node_index, open_port> ports;
  for (const node_index index : hosted_)
    ports.emplace(index, open_node_port(cluster, index, addresses[index]));
  if (has_first) {
    announce(prepared());
    announce(served.at(tracker_node));
  }

  setup.tracker = has_first ? ports.at(tracker_node).advertised : cluster.nodes[tracker_node].where;
  running_nodes nodes;
  for (const node_index index : hosted_) {
    setup.index = index;
    setup.may_track = index == hosted_.front();
    setup.advertised = ports.at(index).advertised;
    const auto note_end = [this, index] {
      const std::lock_guard guard(mutex_);
      ended_.push_back(index);
      changed_.notify_one();
    };
    nodes[index] =
        std::make_unique<running_node>(system_, loop_, setup, std::move(ports.at(index).socket),
                                       std::move(served.at(index)), actors_, note_end);
  }
  return nodes;
}

std::optional<node_index> local_nodes::next_to_end() {
  std::unique_lock guard(mutex_);
  changed_.wait(guard, [this] { return abandoned_ || !ended_.empty(); });
  if (ended_.empty())
    return std::nullopt;
  const node_index index = ended_.front();
  ended_.pop_front();
  return index;
}

void local_nodes::supervise(running_nodes nodes, std::optional<run_lock> lock) {
  job_end end{ending::failed,
              "the hosted_job was destroyed while the job ran; run it again to go on from its last "
              "checkpoint"};
  while (const auto index = next_to_end()) {
    const node_outcome outcome = nodes.at(*index)->wait();
    const job_end told = nodes.at(*index)->dismiss_clients();
    if (*index == hosted_.front()) {
      end = told;
      break;
    }
    if (!outcome.from_tracker && !outcome.cause.empty())
      log_warning("node {} has left: {}", prepared().spec.cluster.nodes[*index].name,
                  outcome.cause);
    // The Tracker waits for the others to hang up.
    nodes.erase(*index);
  }
  // All at once, so that none takes another's end for a failure.
  for (const auto& entry : nodes)
    entry.second->home().stop_all();
  nodes.clear();
  lock.reset();
  close(end);
}

void local_nodes::close(const job_end& end) {
  actors_->close(end);
  end_.set_value(end);
}

void local_nodes::stop() {
  actors_->stop(true);
}

telemetry_snapshot local_nodes::telemetry() const {
  if (!prepared().spec.telemetry.enabled)
    throw bad_input(
        "the job has telemetry.enabled set to false; remove that to read its telemetry");
  std::unique_lock guard(mutex_);
  const auto cache = cache_;
  guard.unlock();
  return telemetry_snapshot(cache->view());
}

}  // namespace troupe::internal
