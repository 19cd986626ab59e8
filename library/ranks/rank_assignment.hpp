#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/links/link_settings.hpp"
#include "config/setting_names.hpp"
#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

/// What a process tells a world's Tracker as it dials.
job_identity claim_of(const communicator_options& options, const std::string& host);

/// Such as `rank 2` or `ranks 2, 5`.
std::string name_ranks(const std::vector<std::uint32_t>& ranks);

/// Which process is which node of a world, and which rank. Nodes are numbered from 1, in
/// order of arrival; ranks may be known only once all are taken. Any thread may use it.
class rank_assignment final : public node_assigner {
 public:
  explicit rank_assignment(std::uint32_t ranks) : processes_(ranks) {}

  std::uint32_t ranks() const { return static_cast<std::uint32_t>(processes_.size()); }

  node_index assign(const job_identity& claim,
                    const std::function<bool(node_index)>& is_linked) override;
  std::string describe_duplicate(node_index node) const override;

  /// Gives the processes that have no rank the free ones, by host and then by task id, for good.
  /// Returns each rank's node. All nodes must be taken.
  std::vector<node_index> assign_ranks();

  /// The `program_identity` of a node's process.
  std::string program_at(node_index node) const;

  /// The name under which a node's process was given one of Troupe's settings.
  std::string setting_name_at(node_index node, const std::string& own_name) const;

  /// Names their processes, or the ranks that have yet to come.
  std::string name_of(const std::vector<node_index>& nodes) const;

 private:
  struct process {
    std::string task;
    std::string host;
    std::optional<std::uint32_t> rank;
    std::string program;
    given_names names;
    job_identity tuning;

    std::string name() const;
  };

  process read_claim(const job_identity& claim) const;
  static void require_same_tuning(const process& joining, const process& linked);
  std::optional<node_index> find_node(const std::function<bool(const process&)>& matches) const;
  node_index choose_node(const process& joining,
                         const std::function<bool(node_index)>& is_linked) const;
  std::optional<process>& process_at(node_index node) { return processes_.at(node - 1); }
  const std::optional<process>& process_at(node_index node) const {
    return processes_.at(node - 1);
  }
  std::vector<std::uint32_t> free_ranks() const;

  mutable std::mutex mutex_;
  std::vector<std::optional<process>> processes_;
  bool assigned_ = false;
};

}  // namespace troupe::internal
