#include "learning/job/job_checks.hpp"

#include <algorithm>

#include "config/names.hpp"
#include "learning/base/under_key.hpp"
#include "learning/job/job_origin.hpp"
#include "learning/storage/table_storage.hpp"

namespace troupe::internal {
namespace {

job_identity model_part(job_identity identity) {
  std::erase_if(identity, [](const auto& entry) { return !entry.first.starts_with("model."); });
  return identity;
}

void require_same_tensors(const prepared_job& job) {
  const std::string difference =
      describe_difference(model_part(job.identity), "here",
                          model_part(job.continued->content().identity), "in that run");
  if (!difference.empty())
    throw bad_input("the models differ: {}", difference);
  std::vector<std::string> fields = job.update_rule->state_names();
  fields.insert(fields.begin(), values_field);
  for (const parameter& tensor : job.model->parameters) {
    for (const std::string& field : fields) {
      const std::size_t held = job.continued->size_of(tensor.name, field);
      if (held != element_count(tensor.dimensions))
        throw bad_input(
            "this job needs {} elements of {} for {}, and that run has {}; "
            "keep its optimizer type and input shape, or use train.init_from",
            element_count(tensor.dimensions), field, tensor.name, held);
    }
  }
  for (const table_settings& table : job.tables)
    require_loadable(*job.continued, table);
}

}  // namespace

void require_fitting_labels(const prepared_job& job) {
  require_one_head(*job.model, "data with one label a row");
  const model_head& head = job.model->heads.front();
  const std::int64_t count = head.loss->task().classes;
  if (count == 0)
    return;
  const std::vector<std::string>& classes = job.data.preprocessing->classes();
  if (labels_of(job.spec.model.options) == label_kind::classes && !classes.empty() &&
      std::ssize(classes) != count)
    throw bad_input(
        "model.layers: the data has {} classes, but the last layer, '{}', gives {} values a row; "
        "give it {} units, or list the classes in data.label_values",
        classes.size(), job.model->layers[head.layer].name, count, classes.size());
  for (const auto& set : {job.data.train, job.data.validation, job.data.test}) {
    if (set)
      set->require_labels_below(count);
  }
}

void require_logits(const prepared_job& job) {
  for (const model_head& head : job.model->heads) {
    const prediction_task& task = head.loss->task();
    const graph_layer& last = job.model->layers[head.layer];
    // A softmax can work on logits that are never negative, but a sigmoid cannot.
    const bool is_confined = task.width == 1 ? last.traits.range != output_range::any
                                             : last.traits.range == output_range::bounded;
    if (task.classes > 0 && is_confined) {
      throw bad_input(
          "model.layers: the loss takes logits, and turns them into probabilities itself, but the "
          "last layer, '{}', is a {}, whose values are confined; remove that layer",
          last.name, last.type);
    }
  }
}

void require_continuable(const prepared_job& job) {
  under_key(continue_from_key, [&] { require_same_tensors(job); });
}

void require_stoppable(const prepared_job& job) {
  if (job.spec.cluster.worker_groups > 1)
    throw bad_input(
        "train.early_stopping: with several worker groups the model changes while it is validated, "
        "so none can be kept as the best; use one group");
  const std::vector<std::string> offered = metric_names(job.model->heads);
  std::vector<std::string_view> names;
  for (const std::string& name : offered) {
    if (find_metric(name)->better != better_when::neither)
      names.emplace_back(name);
  }
  const std::string& wanted = job.spec.train.early_stopping->metric;
  if (std::ranges::count(names, wanted) == 0)
    throw bad_input("train.early_stopping.metric: this model has no metric \"{}\"; {}",
                    excerpt(wanted), suggest_name(wanted, names));
}

void require_syncable(const prepared_job& job) {
  const auto refuse = [](const std::string& key) {
    return bad_input(
        "{}: this optimizer computes values from its own state, which would undo every sync "
        "between server groups; choose another, or use one server group",
        key);
  };
  if (!job.model->parameters.empty() && job.update_rule->derives_values_from_state())
    throw refuse("train.optimizer");
  for (std::size_t index = 0; index < job.tables.size(); ++index) {
    if (job.tables[index].rule->derives_values_from_state())
      throw refuse(job.model->tables[index].options.path_of("optimizer"));
  }
}

void note_unread_sources(const graph& model, std::vector<std::string>& notes) {
  for (std::size_t source = 0; source < model.sources.size(); ++source) {
    const auto reads = [&](const graph_layer& node) {
      return std::ranges::count(node.input_numbers, source) > 0;
    };
    const auto targets = [&](const model_head& head) { return head.loss->target() == source; };
    if (std::ranges::none_of(model.layers, reads) && std::ranges::none_of(model.heads, targets))
      notes.push_back(fmt::format("no layer reads the source {}, so the model ignores it",
                                  model.sources[source].name));
  }
}

}  // namespace troupe::internal
