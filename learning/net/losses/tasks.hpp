#pragma once

// A *task* is one of the data's labels, with the loss by which a model learns it.

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/net/losses/head.hpp"

namespace troupe::internal {

/// The keys of a `model` whose losses may follow from the labels: `tasks`, and `loss` with the
/// options of each that reads a label.
const option_group& tasks_keys();

/// The form of an entry of `tasks`.
const object_option& task_option();

/// What a `model` section and the data make of one label.
struct model_task {
  std::string name;
  std::string loss;
  /// A JSON object with `loss`, and those of its options that are given.
  std::string loss_json;
  /// How many values a row the layer that it scores must give.
  std::size_t outputs = 1;
  /// These two are empty unless the job gives them.
  std::optional<double> weight;
  std::string layer;
};

/// What each entry of `model.tasks` takes its label to be. It needs no data.
std::map<std::string, label_kind> labels_of_tasks(section model);

/// One for each of `labels`. Reads `loss`, its options and `tasks`, and leaves `model` unfinished.
std::vector<model_task> read_tasks(section& model, std::span<const task_label> labels);

/// A JSON object with those keys, for a model in which the tasks score `layers`, one each.
std::string tasks_json(std::span<const model_task> tasks, std::span<const std::string> layers);

/// The heads of a `model` section whose `layers` have been read, one for each of `labels`.
std::vector<head_spec> read_heads(section model, std::span<const task_label> labels);

/// Lines for the user: the losses that the data chose, and the positive classes.
std::vector<std::string> describe_tasks(std::span<const task_label> labels);

}  // namespace troupe::internal
