#pragma once

// The statuses that follow from a run's files, in a folder and in an object store alike.

#include <filesystem>
#include <string>
#include <vector>

#include "apps/watch/node_queries.hpp"

namespace troupe::internal {

/// How much of the end of `metrics.jsonl` surely holds a whole line.
inline constexpr std::size_t metrics_tail_bytes = std::size_t{1} << 16U;

/// Such as `it last reported step 40`, from the end of `metrics.jsonl`.
std::string last_report_in(const std::string& lines);

/// The host in a node's entry of `nodes.json`. Empty if that is loopback, and so names no machine.
std::string machine_of(const loose::value& listing);

/// Whether it was asked on loopback, where it was not found.
bool is_missing_on_loopback(const node_query& node);

/// The reason for that, if it runs elsewhere.
std::string served_only_on(const std::string& machine);

/// In these, `progress` is a clause that says how far the job has come.
struct run_statuses {
  /// A status whose diagnosis is "the job in ...", and then `text`.
  job_status say(job_state state, const std::string& text) const;

  /// None if `summary` is no summary.
  std::optional<job_status> ended(const loose::value& summary, const std::string& progress) const;

  job_status dead(const std::string& sign, const std::string& progress,
                  std::optional<std::uint64_t> checkpoint_step) const;
  job_status handed_over(const std::string& holder) const;
  job_status without_telemetry(const std::string& progress) const;
  job_status unreachable(const std::vector<node_query>& nodes, const std::string& progress) const;

  std::filesystem::path out;
  /// Empty until the run has a label.
  std::string tag;
};

}  // namespace troupe::internal
