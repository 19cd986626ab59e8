#pragma once

// The content of `run.json`, which says whose a run is.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "learning/base/identity.hpp"
#include "learning/data/dataset.hpp"
#include "learning/storage/replaced_run.hpp"
#include "learning/storage/run_place.hpp"

namespace troupe::internal {

/// What a job started from. With it, the job can resume once that is gone.
struct run_origin {
  /// Of the paths in `train.init_from` and `train.continue_from`.
  std::uint64_t paths_hash = 0;
  /// The optimizer's updates in the runs that the job continues.
  std::uint64_t earlier_updates = 0;
};

struct run_label {
  /// Random. Nodes that read the same one share the folder.
  std::string id;
  job_identity identity;
  /// The files that the job's globs matched when it first started, which it keeps.
  glob_matches globs;
  /// How the job read its data when it first started, as JSON. For a run of format 1 it is that of
  /// the newest checkpoint, or `{}`.
  std::string preprocessing;
  /// None for a program's run, or for one of format 1.
  std::optional<run_origin> origin;
};

run_kind kind_of(const job_identity& identity);

std::string label_text(const run_label& label);

/// Replaces the folder's label in one step. The caller holds the folder's lock.
void write_run_label(const std::filesystem::path& folder, const run_label& label);

/// None if the place holds no run.
std::optional<run_label> read_run_label(const run_place& run);

/// Refuses, with the difference, a place that holds another job.
void require_same_job(const run_place& run, const job_identity& identity);

}  // namespace troupe::internal
