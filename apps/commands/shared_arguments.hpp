#pragma once

// The arguments that several commands take.

#include <filesystem>
#include <string>
#include <vector>

#include "apps/commands/command.hpp"
#include "config/job.hpp"
#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

struct job_arguments {
  void declare(command_parser& parser);

  job load() const;

  /// `-` is standard input.
  std::filesystem::path file;
  job_overrides overrides;
};

struct scoring_arguments {
  void declare(command_parser& parser);

  std::vector<std::filesystem::path> paths() const { return {files.begin(), files.end()}; }

  std::filesystem::path model;
  std::vector<std::string> files;
  std::vector<std::string> settings;
};

struct world_arguments {
  void declare(command_parser& parser);
  void declare_only_ranks(command_parser& parser);

  /// The environment's settings for a Tracker, overridden by these.
  communicator_options tracker_options() const;

  int ranks = 1;
  std::filesystem::path out;
  bool fresh = false;
};

/// Which job to watch.
struct watch_arguments {
  void declare(command_parser& parser);

  std::string target;
};

}  // namespace troupe::internal
