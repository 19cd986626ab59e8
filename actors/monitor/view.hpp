#pragma once

// What is known of a job at one moment. Every form of telemetry is a pure function of it.

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "messages/telemetry.hpp"

namespace troupe::internal {

/// As a line of `metrics.jsonl`.
struct curve_point {
  std::uint64_t step = 0;
  named_metrics values;
};

/// How well one head's probabilities match the labels of one set.
struct calibration_curve {
  /// Empty if the model has only one.
  std::string task;
  std::vector<calibration_bin> bins;
};

struct table_size {
  /// Each counts once, however many server groups hold it.
  double rows = 0;
  /// Of all copies.
  double bytes = 0;
};

struct recovery {
  std::string cause;
  /// The job went back from the one to the other.
  std::uint64_t from_step = 0;
  std::uint64_t to_step = 0;
  std::chrono::steady_clock::time_point when;
};

struct job_view {
  bool is_over() const { return status == "finished" || status == "stopped" || status == "failed"; }

  /// What the generation's pace so far gives for the remaining steps. None unless it trains.
  std::optional<double> seconds_left() const;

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
  /// By set: `train`, `validation` or `test`. The newest, or once it is finished, the model's.
  std::map<std::string, curve_point> metrics;
  /// By set, and thinned to a bounded count of points.
  std::map<std::string, std::vector<curve_point>> curves;
  /// By set, as `metrics` is, with one for each head that has two classes.
  std::map<std::string, std::vector<calibration_curve>> calibration;
  std::map<std::string, table_size> tables;
  /// The latest that this process has seen, oldest first.
  std::vector<recovery> recovery_log;
  /// Where the generation began.
  std::uint64_t first_step = 0;
  double earlier_train_seconds = 0;
  /// The generation trains nothing, and measures the model that is kept.
  bool only_measures = false;
  bool may_stop_early = false;
  bool stopped_early = false;
  /// Under early stopping: the step of the model that is kept, once training is over.
  std::optional<std::uint64_t> best_step;
  /// The label of class 1, if there are two.
  std::optional<std::string> positive_class;
};

enum class node_state {
  live,
  silent,  ///< It is linked, but nothing comes from it. Its report is its last.
  absent,
};

struct node_view {
  node_index index = 0;
  node_state state = node_state::absent;
  /// Never null. It is empty if the node is absent, or this node does not get its reports.
  std::shared_ptr<const node_report> report = std::make_shared<node_report>();
  duration age{};
  /// The report is too old for its rates to say anything about the present.
  bool is_stale = false;
};

/// One sentence of a diagnosis.
struct finding {
  /// `silent_node`, `missing_node`, `stall`, `waiting`, `straggler`, `busy_machine`, `input`,
  /// `store`, `recovery` or `progress`.
  std::string kind;
  std::string text;
  /// Whom it blames, if anyone.
  std::optional<node_index> node;
  std::optional<actor_address> actor;
};

struct cluster_view {
  /// The run's tag; empty for a program's rank.
  std::string run;
  /// Of the nodes that the job lists, by index.
  std::vector<std::string> node_names;
  /// The node whose view it is.
  node_index here = 0;
  std::uint32_t workers_a_group = 1;
  /// Only the Tracker's node has it, and sees all nodes. Another sees itself and the Tracker's.
  std::optional<job_view> job;
  std::vector<node_view> nodes;
  /// The most important first.
  std::vector<finding> diagnosis;
  /// `finished`, `stopped` or `failed` once this node's part is over, and perhaps why.
  std::string ended;
  std::string ending_cause;
  /// `no_node` while this node knows of none.
  node_index tracker = tracker_node;
  std::map<node_index, std::string> joiner_names;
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
