#pragma once

#include <filesystem>
#include <string>

#include "config/job.hpp"

namespace troupe::internal {

/// The options of `troupe run` that concern a node which is started by itself.
struct node_arguments {
  /// Empty to start every node.
  std::string name;
  std::string listen;
  std::string advertise;
  bool joins = false;
};

/// Runs that node. It returns only if there is nothing to do, and otherwise ends the process.
int run_one_node(const node_arguments& arguments, job description,
                 const std::filesystem::path& out);

}  // namespace troupe::internal
