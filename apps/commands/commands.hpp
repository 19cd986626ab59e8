#pragma once

// The subcommands. Each is one file, and returns the exit status or throws `troupe::error`.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "config/job.hpp"

namespace troupe::internal {

struct job_arguments {
  std::filesystem::path file;
  job_overrides overrides;
};

struct check_arguments {
  job_arguments job;
  bool graphviz = false;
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

struct scoring_arguments {
  /// A model file, or a run's folder.
  std::filesystem::path model;
  std::vector<std::filesystem::path> files;
  /// `data.KEY=VALUE`.
  std::vector<std::string> settings;
};

struct predict_arguments {
  scoring_arguments scoring;
  /// Columns, with commas between them.
  std::string keep;
  std::string format = "csv";
};

struct export_arguments {
  std::filesystem::path model;
  std::filesystem::path file;
};

struct status_arguments {
  /// A run's folder, or a node's URL.
  std::string target;
  bool json = false;
};

struct certs_arguments {
  std::filesystem::path folder;
  int days = 3650;
};

struct world_arguments {
  int ranks = 1;
  std::filesystem::path out;
  bool fresh = false;
};

struct launch_arguments {
  world_arguments world;
  std::uint32_t max_restarts = 10;
  /// Its name, and then its arguments.
  std::vector<std::string> program;
};

struct tracker_arguments {
  world_arguments world;
  std::string listen;
};

struct bench_arguments {
  int ranks = 1;
  /// Sizes, with commas between them.
  std::string bytes;
  /// Empty leaves it to the environment.
  std::string transport;
  std::string buffers = "ordinary";
  std::string algorithm = "auto";
  bool json = false;
};

int run_command(const run_arguments& arguments);
int check_command(const check_arguments& arguments);
int data_command(const job_arguments& arguments);
int predict_command(const predict_arguments& arguments);
int eval_command(const scoring_arguments& arguments);
int export_command(const export_arguments& arguments);
int status_command(const status_arguments& arguments);
int top_command(const std::string& target);
int launch_command(const launch_arguments& arguments);
int tracker_command(const tracker_arguments& arguments);
int bench_command(const bench_arguments& arguments);
int certs_command(const certs_arguments& arguments);

}  // namespace troupe::internal
