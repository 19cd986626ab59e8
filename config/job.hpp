#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/cluster.hpp"
#include "config/section.hpp"

namespace troupe::internal {

struct object_option;
struct option_group;
struct list_option;

/// When a periodic action happens: by steps if `every_steps` is not 0, or else by the clock.
struct period {
  std::uint64_t every_steps = 0;
  duration every_time{};
  /// It never happens before this step.
  std::uint64_t after = 0;

  /// Whether it is due at `step`, when `since_last` has passed since it last happened.
  bool fires(std::uint64_t step, duration since_last) const;
};

struct layer_spec {
  /// Unique. An unnamed layer is called by its type and its place in the list, as in `relu_2`.
  std::string name;
  /// Layers or data sources. Empty for the default input.
  std::vector<std::string> inputs;
  /// The layer's whole object. `name` and `inputs` count as read, and stay out of `canonical`.
  section options;
};

struct model_spec {
  std::vector<layer_spec> layers;
  /// The `model` object, of which `loss` is still to be read.
  section options;
};

/// `train.balance_check`, with the defaults of its keys.
struct balance_spec {
  enum class action { off, warn, stop };

  action on_bad_verdict = action::warn;
  double degree = 2;
  std::uint64_t batches = 100;
  double ratio = 0.6;
  bool log = false;
};

/// `train.validate` or `train.test`.
struct measuring_spec {
  /// With `every_steps` 0, once an epoch.
  period when;
  /// 0 for all.
  std::uint64_t batches = 0;
};

/// The K of `ndcg@K` and the like: its largest, and the one that is reported unless others are
/// asked for.
inline constexpr std::uint32_t most_cutoff = 1'000'000;
inline constexpr std::uint32_t usual_cutoff = 10;

struct early_stopping_spec {
  std::string metric;
  /// How many validations in a row may fail to be the best.
  std::uint64_t patience = 0;
};

/// The `train` section, as `read_train` fills it in.
struct train_spec {
  /// The whole section. That of a ready-made model gains its defaults once the data is open, and
  /// may until then lack an end, a batch size and an optimizer.
  section options;
  bool has_defaults = false;

  /// At least one of the two is set.
  std::optional<std::uint64_t> epochs;
  std::optional<std::uint64_t> steps;
  std::uint32_t batch_size = 0;
  std::uint64_t seed = 0;
  bool shuffle = false;
  /// Each is read by its owner, and all but the first may be empty.
  section optimizer;
  section schedule;
  section clip;
  section algorithm;
  std::vector<std::filesystem::path> init_from;
  /// An earlier run's folder, or empty.
  std::filesystem::path continue_from;
  period checkpoint;
  period report;
  balance_spec balance;
  std::optional<measuring_spec> validate;
  std::optional<measuring_spec> test;
  std::optional<early_stopping_spec> early_stopping;
  /// Empty unless they are given.
  std::vector<std::uint32_t> cutoffs;
  /// When to report each layer's norms. It goes by steps.
  std::optional<period> debug;

  // These matter only with several groups.
  std::optional<std::uint64_t> max_staleness;
  std::uint64_t warmup_steps = 0;
  std::uint64_t sync_every = 0;
  /// By default, 1 / server groups.
  std::optional<double> sync_scale;
};

/// No part of a job's identity, and nodes need not agree on `listen` or `trace`.
struct telemetry_spec {
  bool enabled = false;
  address listen;
  /// Empty for no trace.
  std::filesystem::path trace;
};

/// A job file. Data formats, layers, the loss and the optimizer read their own sections later.
struct job {
  cluster_spec cluster;
  section data;
  model_spec model;
  train_spec train;
  telemetry_spec telemetry;
};

/// The keys of a whole job file, and those of `train`.
extern const object_option job_option;
extern const object_option train_option;

/// `model.layers`, and the `name` and `inputs` of each layer.
extern const list_option layers_option;
extern const option_group layer_wiring_keys;

/// What the command line changes in a job file.
struct job_overrides {
  /// Replaces the `cluster` section, unless empty.
  std::filesystem::path cluster_file;
  /// `dotted.key=VALUE`, applied in order after the cluster file.
  std::vector<std::string> settings;
};

/// Throws `bad_input` with the key's dotted path, or with the line and column of a syntax error.
job load_job(const std::filesystem::path& file, const job_overrides& overrides = {});

/// As `load_job`, from text. Relative paths in it start from `folder`.
job parse_job(std::string_view text, const std::filesystem::path& folder,
              const job_overrides& overrides = {});

/// The `data` section that settings such as `data.separator=;` make up. Other keys are refused.
section read_data_settings(const std::vector<std::string>& settings);

/// Leaves `options` and each layer's object unfinished, for their owners to read on.
model_spec read_model(section options);

/// Leaves `optimizer` unread. Unless it `is_whole`, no key is required.
train_spec read_train(section options, bool is_whole = true);

}  // namespace troupe::internal
