#pragma once

// What the `troupe` binary and a program do alike before a job's nodes start.

#include <string>
#include <string_view>

#include "learning/job/prepared_job.hpp"
#include "learning/storage/run_folder.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// Such as `1 step` or `2 steps`.
std::string count_of(std::size_t count, std::string_view noun);

/// Gives the locked folder to the job, and begins its trace.
void claim_folder(run_lock& lock, const prepared_job& job, bool fresh);

/// Logs what `train.init_from` matched, and what is about to run.
void announce(const prepared_job& job);

/// `option` is how the user named the node, such as `--node`.
node_index find_node(const cluster_spec& cluster, const std::string& name, std::string_view option);

/// For a node that is started by itself, and will dial `tracker`.
void require_tracker_port(const cluster_spec& cluster, const address& tracker,
                          std::string_view option);

}  // namespace troupe::internal
