#pragma once

// The subcommands. Each is one file, and returns the exit status or throws `troupe::error`.

#include <filesystem>
#include <string>

#include "config/job.hpp"

namespace troupe::internal {

struct job_arguments {
  std::filesystem::path file;
  job_overrides overrides;
};

struct run_arguments {
  job_arguments job;
  std::filesystem::path out;
  bool fresh = false;
  /// Empty to start every node.
  std::string node;
  std::string listen;
  std::string advertise;
};

struct certs_arguments {
  std::filesystem::path folder;
  int days = 3650;
};

int run_command(const run_arguments& arguments);
int check_command(const job_arguments& arguments);
int certs_command(const certs_arguments& arguments);

}  // namespace troupe::internal
