#include "learning/job/ready_made.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "config/names.hpp"
#include "learning/data/features/transforms.hpp"
#include "learning/data/formats.hpp"
#include "learning/job/label_statistics.hpp"
#include "learning/job/train_defaults.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {
namespace {

/// Weighs numbers among several labels by their variance, lest a price drown a click. Returns the
/// variance of a number that is the only label, whose loss has no weight, and otherwise 1.
double balance_tasks(recipe_input& input) {
  for (std::size_t number = 0; number < input.tasks.size(); ++number) {
    const std::optional<label_scale>& scale = input.labels[number].scale;
    if (scale && input.tasks.size() == 1)
      return scale->deviation * scale->deviation;
    if (scale && !input.tasks[number].weight)
      input.tasks[number].weight = 1 / (scale->deviation * scale->deviation);
  }
  return 1;
}

/// The default rates suit numbers near 1, and products of larger ones soon overflow a loss.
void standardize_by_default(job& spec) {
  if (section data = spec.data;
      spec.model.layers.empty() &&
      std::ranges::count(read_job_format(data).options, &standardize_option) > 0)
    spec.data = spec.data.with_defaults(fmt::format(R"({{"{}": true}})", standardize_option.key));
}

}  // namespace

job_data open_data_of(job& spec, const data_request& request) {
  standardize_by_default(spec);
  const bool holds_out = hold_out_validation(spec);
  job_data data = open_data(spec.data, request);
  if (holds_out) {
    data.notes.push_back(
        fmt::format("{} of data.train are held out to tell when to stop; data.validation or "
                    "data.split.validation chooses otherwise",
                    count_of(data.validation->rows(), "row")));
  }
  return data;
}

std::string expand_ready_made(job& spec, job_data& data) {
  if (!spec.model.layers.empty())
    return {};
  section options = spec.model.options;
  const recipe_type recipe = choose_recipe(options);
  recipe_input input{.sources = data.train->sources()};
  if (recipe.reads_labels) {
    input.tasks = read_tasks(options, data.preprocessing->task_labels());
    input.labels = measure_labels(*data.train, data.preprocessing->task_labels());
  }
  const double loss_scale = balance_tasks(input);
  input.table_optimizer = complete_train(spec, recipe, data.train->rows(), loss_scale);
  input.optimizer = spec.train.optimizer.json_text();
  expanded_recipe expanded = expand_recipe(options, input);
  spec.model = read_model(section::parse(expanded.model, spec.model.options.path()));
  data.notes.insert(data.notes.end(), expanded.notes.begin(), expanded.notes.end());
  return std::move(expanded.model);
}

}  // namespace troupe::internal
