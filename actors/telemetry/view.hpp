#pragma once

// What is known of a job at one moment. Every form of telemetry is a pure function of it.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learning/net/metrics.hpp"
#include "messages/telemetry.hpp"

namespace troupe::internal {

/// As a line of `metrics.jsonl`.
struct curve_point {
  std::uint64_t step = 0;
  named_metrics values;
};

struct job_view {
  /// `starting`, `running`, `recovering`, `concluding`, or one of `summary.json`'s.
  std::string status = "starting";
  std::string error;
  std::uint64_t generation = 0;
  /// The nodes that were present as the generation began to run.
  std::vector<node_index> started_with;
  std::uint64_t step = 0;
  std::uint64_t total_steps = 0;
  std::uint64_t epoch = 1;
  std::uint64_t samples = 0;
  /// Of the last few seconds, or once it is over, of the whole run.
  double samples_per_second = 0;
  double train_seconds = 0;
  std::uint64_t recoveries = 0;
  /// None before the first.
  std::optional<std::uint64_t> checkpoint_step;
  duration checkpoint_age{};
  /// The newest loss and metrics, by set: `train`, `validation` or `test`.
  std::map<std::string, named_metrics> metrics;
  /// By set, and thinned to a bounded count of points.
  std::map<std::string, std::vector<curve_point>> curves;
};

enum class node_state {
  live,
  silent,  ///< It is linked, but nothing comes from it. Its report is its last.
  absent,
};

struct node_view {
  node_index index = 0;
  node_state state = node_state::absent;
  /// Never null. It is empty if the node is absent, or this node does not hear its reports.
  std::shared_ptr<const node_report> report = std::make_shared<node_report>();
  duration age{};
};

/// One sentence of a diagnosis.
struct finding {
  /// `silent_node`, `missing_node`, `stall`, `waiting`, `straggler`, `input` or `progress`.
  std::string kind;
  std::string text;
  /// Whom it blames, if anyone.
  std::optional<node_index> node;
  std::optional<actor_address> actor;
};

struct cluster_view {
  /// The id of the run's folder; empty for a program's rank.
  std::string run;
  /// Of all the job's nodes, by index.
  std::vector<std::string> node_names;
  /// The node whose view it is.
  node_index here = 0;
  std::uint32_t workers_a_group = 1;
  /// Only the Tracker's node has it, and sees all nodes. Another sees itself and the Tracker's.
  std::optional<job_view> job;
  std::vector<node_view> nodes;
  /// The most important first.
  std::vector<finding> diagnosis;
};

std::string_view to_string(node_state state);

/// Such as `worker 2` or `barrier`. A Trainer, Stub or Monitor has its node's number.
std::string name_of(actor_address actor);

/// Also takes an index that the job does not have.
std::string name_of_node(const cluster_view& view, node_index node);

/// The job's step, or on another node than the Tracker's, that of its slowest Worker.
std::uint64_t step_of(const cluster_view& view);

struct placed_actor {
  const node_view* node = nullptr;
  const actor_report* report = nullptr;
};

/// Node by node. They point into the view.
std::vector<placed_actor> actors_of(const cluster_view& view, std::optional<role> kind = {});

}  // namespace troupe::internal
