#include "learning/job/ready_made.hpp"

#include <utility>
#include <vector>

#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

std::string expand_ready_made(job& spec, job_data& data) {
  if (!spec.model.layers.empty())
    return {};
  section options = spec.model.options;
  std::vector<model_task> tasks;
  if (choose_recipe(options).reads_labels)
    tasks = read_tasks(options, data.preprocessing->task_labels());
  const recipe_input input{.sources = data.train->sources(),
                           .tasks = std::move(tasks),
                           .optimizer = spec.train.optimizer.json_text()};
  expanded_recipe expanded = expand_recipe(options, input);
  spec.model = read_model(section::parse(expanded.model, spec.model.options.path()));
  data.notes.insert(data.notes.end(), expanded.notes.begin(), expanded.notes.end());
  return std::move(expanded.model);
}

}  // namespace troupe::internal
