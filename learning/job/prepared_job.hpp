#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/algorithms/algorithm_type.hpp"
#include "learning/continuing/continued_run.hpp"
#include "learning/data/dataset.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/net/starting_values.hpp"
#include "learning/plan/plan.hpp"
#include "learning/plan/timetable.hpp"
#include "learning/plan/update_policy.hpp"
#include "learning/storage/checkpoint.hpp"
#include "learning/storage/run_label.hpp"
#include "learning/storage/summary.hpp"
#include "learning/tables/table_settings.hpp"

namespace troupe::internal {

struct job_origin;

/// A job whose every section is checked, with its data scanned and its plan made. It never
/// changes, so all of a node's actors share it.
struct prepared_job {
  /// Refuses whatever is wrong with the job or its files. Leaves no thread running. Unless the
  /// start is fresh, a run that is in the folder of `share` decides how its data is read.
  explicit prepared_job(job description, const parsing_share& share = {});

  job spec;
  /// That of `train.continue_from`, unless a resumed run no longer needs it.
  std::optional<continued_run> continued;
  run_origin origin;
  job_data data;
  /// For a ready-made model: the section that `model.type` stood for, which `spec` now has, as
  /// JSON.
  std::string recipe;
  std::shared_ptr<const optimizer> update_rule;
  std::shared_ptr<const graph> model;
  plan layout;
  starting_values initial;
  /// One for each of `graph::tables`.
  std::vector<table_settings> tables;
  job_identity identity;
  update_policy policy;
  algorithm_spec algorithm;
  std::uint64_t total_steps = 0;
  measuring validation;
  measuring test;
  /// Each K of the grouped metrics, ascending. Empty if the data has no groups.
  std::vector<std::uint32_t> cutoffs;
  /// Of the training rows. Null unless the model has towers.
  std::shared_ptr<const item_counts> items;

  /// Whether the Servers must measure the gradient of the step that ends at `job_step`, before they
  /// apply it.
  bool needs_gradient_norm(std::uint64_t job_step) const {
    return policy.clips_by_norm() || debugs(job_step);
  }
  bool debugs(std::uint64_t job_step) const {
    return spec.train.debug && spec.train.debug->fires(job_step, {});
  }

  /// Whether early stopping or the schedule follows the validations, and by which metric.
  bool judges_validations() const {
    return spec.train.early_stopping || policy.schedule().patience() > 0;
  }
  std::string judged_metric() const {
    return spec.train.early_stopping ? spec.train.early_stopping->metric : "loss";
  }

  /// What they make of a validation: higher is better. Fails if it lacks the metric.
  double score_of(const named_metrics& metrics) const;

  bool has_stopped_early(const best_so_far& best) const {
    return spec.train.early_stopping && best.misses >= spec.train.early_stopping->patience;
  }

  /// Whether its model reads features that the run which it continues did not.
  bool adds_features() const { return identity.contains(added_features_entry); }

  /// Whether Stubs sample the sparse load. One Server's is even, but may be wanted in the log.
  bool checks_balance() const;

  /// The bad rows of all sets.
  std::uint64_t skipped_rows() const;

  /// Where the job stands after `step` steps. The time is left at 0.
  job_position position_at(std::uint64_t step) const;

  /// How many rows the first `step` steps read.
  std::uint64_t samples_after(std::uint64_t step) const;

  /// The summary in `run`, if it says that this job has all the steps that it asks for.
  std::optional<run_summary> finished_in(const run_place& run) const;

 private:
  prepared_job(job& description, const job_origin& start, const parsing_share& share);
};

}  // namespace troupe::internal
