#include "learning/net/losses/tasks.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

namespace task_keys {
constexpr number_option weight{"weight",
                               "What its loss is multiplied by, in the sum that training "
                               "minimises. Only among several labels.",
                               {0, 1e30},
                               optional_key};
constexpr text_option layer{
    "layer", "With model.layers: the one that it scores. By default that of the label's name.",
    optional_key};
constexpr deferred_option task{"task", ""};
constexpr map_option tasks{"tasks", "From a column of data.label to how the model learns it.", task,
                           optional_key, true};
}  // namespace task_keys

std::vector<loss_type> losses_of_labels() {
  std::vector<loss_type> types = loss_types();
  std::erase_if(types, [](const loss_type& type) { return !type.usual_for; });
  return types;
}

const choice_option& task_loss_key() {
  static const choice_option declared = [] {
    name_list names;
    for (const loss_type& type : losses_of_labels())
      names.push_back(type.name);
    return choice_option("loss", "By default it follows from the label's values.", names,
                         optional_key);
  }();
  return declared;
}

/// `others`, and then `loss` with the options of each.
option_list with_loss_keys(option_list others) {
  others.push_back(&task_loss_key());
  for (const loss_type& type : losses_of_labels()) {
    for (const option* declared : without_groups(type.options))
      others.push_back(declared);
  }
  return others;
}

std::string_view usual_loss(label_kind kind) {
  for (const loss_type& type : loss_types()) {
    if (type.usual_for == kind)
      return type.name;
  }
  throw bad_input("model.loss: this required key is missing, since the data has no labels");
}

/// Those of the keys that `from` has. The loss itself refuses options that are not its own.
nlohmann::json read_loss_keys(section& from) {
  task_loss_key().find(from);
  const nlohmann::json whole = nlohmann::json::parse(from.json_text());
  nlohmann::json given = nlohmann::json::object();
  for (const option* declared : with_loss_keys({})) {
    if (const std::string key(declared->key); from.has(key))
      given[key] = whole.at(key);
  }
  return given;
}

error refuse_unlabelled(const section& owner) {
  return owner.refuse("loss", "would read no label, but a task needs one");
}

/// `own` is its entry of `model.tasks`, which may be empty.
model_task read_task(section& model, section own, const task_label& label, bool is_alone) {
  const nlohmann::json shared = read_loss_keys(model);
  nlohmann::json settings = read_loss_keys(own);
  if (!settings.contains("loss"))
    settings.insert(shared.begin(), shared.end());
  if (!settings.contains("loss"))
    settings["loss"] = usual_loss(label.kind);
  model_task task{.name = label.name,
                  .loss = settings["loss"].get<std::string>(),
                  .loss_json = settings.dump(),
                  .outputs = label.kind == label_kind::classes ? label.classes.size() : 1,
                  .weight = task_keys::weight.find(own),
                  .layer = task_keys::layer.find(own).value_or("")};
  own.finish();
  if (is_alone && task.weight.value_or(1) != 1)
    throw own.refuse(task_keys::weight,
                     "weighs a task against others, but there is only one label");
  if (section copy = model; !task.layer.empty() && !copy.has("layers"))
    throw own.refuse(task_keys::layer,
                     "a ready-made model makes each task's layer; remove this key");
  if (labels_of(section::parse(task.loss_json)) == label_kind::none)
    throw refuse_unlabelled(own);
  return task;
}

std::string describe_kind(const task_label& label) {
  if (label.kind == label_kind::number)
    return "is a number";
  return fmt::format("has {} classes", label.classes.size());
}

}  // namespace

const option_group& tasks_keys() {
  static const option_group keys = [] {
    option_group group{task_keys::tasks};
    group.members = with_loss_keys(group.members);
    return group;
  }();
  return keys;
}

const object_option& task_option() {
  static const object_option task(task_keys::task.key, "How a model learns one of its labels.",
                                  with_loss_keys({task_keys::weight, task_keys::layer}));
  return task;
}

std::map<std::string, label_kind> labels_of_tasks(section model) {
  std::map<std::string, label_kind> kinds;
  section tasks = model.child(task_keys::tasks);
  for (const std::string& name : tasks.keys()) {
    section own = tasks.child(name);
    const section& chooser = task_loss_key().find(own) ? own : model;
    kinds[name] = labels_of(chooser);
    if (kinds[name] == label_kind::none)
      throw refuse_unlabelled(chooser);
  }
  return kinds;
}

std::vector<model_task> read_tasks(section& model, std::span<const task_label> labels) {
  section listed = model.child(task_keys::tasks);
  std::vector<model_task> tasks;
  tasks.reserve(labels.size());
  for (const task_label& label : labels)
    tasks.push_back(read_task(model, listed.child(label.name), label, labels.size() == 1));
  listed.finish();
  return tasks;
}

std::string tasks_json(std::span<const model_task> tasks, std::span<const std::string> layers) {
  if (tasks.size() == 1)
    return tasks.front().loss_json;
  nlohmann::ordered_json listed;
  for (std::size_t number = 0; number < tasks.size(); ++number) {
    const model_task& task = tasks[number];
    nlohmann::ordered_json& own = listed[task.name] = nlohmann::ordered_json::parse(task.loss_json);
    own["weight"] = task.weight.value_or(1);
    own["layer"] = layers[number];
  }
  return nlohmann::ordered_json{{"tasks", listed}}.dump();
}

std::vector<head_spec> read_heads(section model, std::span<const task_label> labels) {
  if (section copy = model; !copy.has(task_keys::tasks) && labels.size() == 1)
    return {{.options = model}};
  std::vector<head_spec> heads;
  for (const model_task& task : read_tasks(model, labels)) {
    heads.push_back(
        {task.name, task.layer.empty() && labels.size() > 1 ? task.name : task.layer, heads.size(),
         task.weight.value_or(1),
         section::parse(task.loss_json, model.child(task_keys::tasks).path_of(task.name))});
  }
  model.finish();
  return heads;
}

std::vector<std::string> describe_tasks(std::span<const task_label> labels) {
  std::vector<std::string> lines;
  for (const task_label& label : labels) {
    const std::string name = excerpt(label.name);
    const std::string whose = labels.size() == 1 ? "" : fmt::format(" of \"{}\"", name);
    if (label.is_inferred) {
      lines.push_back(
          fmt::format("the label \"{}\" {}, so its loss is {}; model.{}loss chooses otherwise",
                      name, describe_kind(label), usual_loss(label.kind),
                      labels.size() == 1 ? "" : fmt::format("tasks.{}.", name)));
    }
    if (label.classes.size() == 2)
      lines.push_back(
          fmt::format("the positive class{} is \"{}\"", whose, excerpt(label.classes.back())));
  }
  return lines;
}

}  // namespace troupe::internal
