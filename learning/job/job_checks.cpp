#include "learning/job/job_checks.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "config/names.hpp"
#include "learning/net/metrics/group_ranking.hpp"

namespace troupe::internal {
namespace {

/// The places among the data's sources of those that a layer or a loss reads, whole or in parts.
std::set<std::size_t> sources_read_by(const graph& model) {
  std::set<std::size_t> read;
  for (const graph_layer& node : model.layers) {
    for (const std::size_t number : node.input_numbers) {
      if (number < model.sources.size())
        read.insert(model.places[number].index);
    }
  }
  for (const model_head& head : model.heads) {
    if (const auto target = head.loss->target())
      read.insert(*target);
  }
  return read;
}

void note_unread_features(std::span<const std::string_view> names,
                          std::vector<std::string>& notes) {
  constexpr std::size_t most_shown = 8;
  for (const std::string_view name : names.first(std::min(names.size(), most_shown))) {
    notes.push_back(
        fmt::format("no layer reads the feature \"{}\", so the model ignores it", excerpt(name)));
  }
  if (names.size() > most_shown)
    notes.push_back(fmt::format("no layer reads {} more features", names.size() - most_shown));
}

}  // namespace

void require_fitting_labels(const prepared_job& job) {
  const std::vector<task_label> labels = job.data.preprocessing->task_labels();
  for (const model_head& head : job.model->heads) {
    const task_label& label = labels.at(head.label);
    const std::int64_t count = head.loss->task().classes;
    if (label.kind != label_kind::classes || label.classes.empty() ||
        std::ssize(label.classes) == count)
      continue;
    throw bad_input(
        "model.layers: {} has {} classes, but the last layer, '{}', gives {} values a row; "
        "give it {} units, or list the classes in data.label_values",
        labels.size() == 1 ? "the data" : fmt::format("the label \"{}\"", excerpt(label.name)),
        label.classes.size(), job.model->layers[head.layer].name, count, label.classes.size());
  }
  // Only a format without a list of classes is still in doubt, and it has one label.
  const std::int64_t count = job.model->heads.front().loss->task().classes;
  for (const auto& set : {job.data.train, job.data.validation, job.data.test}) {
    if (set && count > 0)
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

void require_frozen_rows_loaded(const prepared_job& job) {
  for (std::size_t number = 0; number < job.tables.size(); ++number) {
    const table_spec& table = job.model->tables[number];
    if (!table.has_frozen_rows() ||
        (job.continued ? job.continued->has_table(number) : job.initial.has_table(number)))
      continue;
    section options = table.options;
    const bool is_by_layer = options.has(frozen_table_option);
    throw options.refuse(
        is_by_layer ? frozen_table_option.key : "",
        fmt::format("{0}, but nothing loads the table {1}, so those rows would stay zeros; give "
                    "train.init_from a file with {1}.keys and {1}.values, or train the table with "
                    "\"frozen\": false on this layer",
                    is_by_layer ? "is true" : "it reads a frozen feature", table.name));
  }
}

void require_judgeable(const prepared_job& job) {
  if (job.spec.cluster.worker_groups > 1)
    throw bad_input(
        "train.{}: with several worker groups the model changes while it is validated, so no step "
        "can be told to be the best; use one group",
        job.spec.train.early_stopping ? "early_stopping" : "schedule");
  const std::string wanted = job.judged_metric();
  const metric_type* const type = find_metric(wanted);
  if (type != nullptr && type->from_group != nullptr && job.cutoffs.empty())
    throw bad_input("train.early_stopping.metric: {}", needs_groups);
  const std::vector<std::string> offered = metric_names(job.model->heads, job.cutoffs);
  std::vector<std::string_view> names;
  for (const std::string& name : offered) {
    if (find_metric(name)->better != better_when::neither)
      names.emplace_back(name);
  }
  if (std::ranges::count(names, wanted) == 0)
    throw bad_input("train.early_stopping.metric: {} \"{}\"; {}",
                    type == nullptr ? "unknown value" : "this model has no metric", excerpt(wanted),
                    suggest_name(wanted, names));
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

void note_unread_sources(const graph& model, std::span<const source> offered,
                         std::vector<std::string>& notes) {
  const std::set<std::size_t> read = sources_read_by(model);
  std::set<std::pair<std::string_view, source_kind>> settled;
  for (const std::size_t index : read) {
    for (const source_part& part : offered[index].parts)
      settled.emplace(part.feature, offered[index].kind);
  }
  std::vector<std::string_view> unread;
  for (std::size_t index = 0; index < offered.size(); ++index) {
    const source& each = offered[index];
    const bool is_ignored_whole = !each.is_feature && !read.contains(index) &&
                                  std::ranges::none_of(each.parts, [&](auto& part) {
                                    return settled.contains({part.feature, each.kind});
                                  });
    if (is_ignored_whole)
      notes.push_back(
          fmt::format("no layer reads the source {}, so the model ignores it", each.name));
    for (const source_part& part : each.parts) {
      if (settled.emplace(part.feature, each.kind).second && !is_ignored_whole)
        unread.emplace_back(part.feature);
    }
  }
  note_unread_features(unread, notes);
}

}  // namespace troupe::internal
