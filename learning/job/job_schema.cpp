#include "learning/job/job_schema.hpp"

#include "config/job.hpp"
#include "config/json_schema.hpp"
#include "learning/algorithms/algorithm_type.hpp"
#include "learning/data/formats.hpp"
#include "learning/net/graph/layer_keys.hpp"
#include "learning/net/graph/parameter_settings.hpp"
#include "learning/net/losses/loss.hpp"
#include "learning/net/losses/tasks.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/net/partition/meshes.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/optimizers/schedule.hpp"
#include "learning/plan/update_policy.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

/// Only a ready-made model has defaults for these keys.
constexpr std::string_view train_of_layers = R"({
    "if": {"properties": {"model": {"required": ["type"]}}},
    "else": {"required": ["train"],
             "properties": {"train": {
                 "required": ["batch_size", "optimizer"],
                 "anyOf": [{"required": ["epochs"]}, {"required": ["steps"]}]}}}})";

std::string job_schema() {
  const object_option listed{"", "The layers and the loss.", {loss_keys, layers_option}};
  const object_option ready_made{"", "A ready-made model.", {recipe_keys}};
  const object_option with_tasks{"",
                                 "The layers, and a loss for each label.",
                                 {tasks_keys(), layers_option},
                                 presence::required,
                                 {"tasks"}};
  const either_option model{"model", "", {listed, with_tasks, ready_made}};
  const std::string metric_pattern = early_stopping_pattern();
  const text_option metric{
      "metric", "", {}, {.pattern = metric_pattern, .names = early_stopping_metrics}};
  return json_schema(
      "Troupe job", job_option,
      {data_option, model, task_option(), layer_option, parameter_option, mesh_option,
       optimizer_option, schedule_option, clip_option, algorithm_option, metric},
      train_of_layers);
}

}  // namespace troupe::internal
