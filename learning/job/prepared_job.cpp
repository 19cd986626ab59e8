#include "learning/job/prepared_job.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "config/names.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/job/job_origin.hpp"
#include "learning/storage/checkpoint_store.hpp"
#include "learning/storage/run_folder.hpp"
#include "learning/storage/table_storage.hpp"

namespace troupe::internal {
namespace {

/// Enters a JSON object leaf by leaf, so that a refusal can point at the one that differs.
void add_settings(job_identity& identity, const std::string& key, const nlohmann::json& value) {
  if (value.is_object()) {
    for (const auto& member : value.items())
      add_settings(identity, key + "." + member.key(), member.value());
  } else if (value.is_array() && !value.empty() && value.front().is_object()) {
    for (std::size_t index = 0; index < value.size(); ++index)
      add_settings(identity, fmt::format("{}[{}]", key, index), value[index]);
  } else {
    identity[key] = value.dump();
  }
}

std::string describe_data(const dataset& data) {
  return fmt::format("{} rows with fingerprint {:016x}", data.rows(), data.fingerprint());
}

std::string describe_origin(const checkpoint& origin) {
  std::string checksums;
  for (const shard_record& shard : origin.content().shards)
    checksums += std::to_string(shard.checksum);
  return fmt::format("step {} with fingerprint {:016x}", origin.content().where.step,
                     XXH3_64bits(checksums.data(), checksums.size()));
}

job_identity identity_of(const prepared_job& job, const job_origin& origin) {
  const train_spec& train = job.spec.train;
  job_identity identity{{"data.train", describe_data(*job.data.train)},
                        {"train.batch_size", std::to_string(train.batch_size)},
                        {"train.seed", std::to_string(train.seed)},
                        {"train.shuffle", train.shuffle ? "true" : "false"}};
  if (job.data.test)
    identity["data.test"] = describe_data(*job.data.test);
  if (job.data.validation)
    identity["data.validation"] = describe_data(*job.data.validation);
  if (!train.init_from.empty())
    identity["train.init_from"] = fmt::format("fingerprint {:016x}", job.initial.fingerprint());
  if (job.continued)
    identity["train.continue_from"] = describe_origin(*job.continued);
  for (const char* key : {"train.init_from", "train.continue_from"}) {
    if (origin.is_detached && origin.resumed->identity.contains(key))
      identity[key] = origin.resumed->identity.at(key);
  }
  add_settings(identity, "model", nlohmann::json::parse(job.model->canonical));
  add_settings(identity, "train.optimizer", nlohmann::json::parse(train.optimizer.canonical()));
  for (const parameter& tensor : job.model->parameters) {
    if (!tensor.settings.canonical.empty())
      identity["the settings of " + tensor.name] = tensor.settings.canonical;
  }
  return identity;
}

job_identity model_part(job_identity identity) {
  std::erase_if(identity, [](const auto& entry) { return !entry.first.starts_with("model."); });
  return identity;
}

void require_continuable(const prepared_job& job) {
  const std::string difference =
      describe_difference(model_part(job.identity), "here",
                          model_part(job.continued->content().identity), "in that run");
  if (!difference.empty())
    throw bad_input("train.continue_from: the models differ: {}", difference);
  std::vector<std::string> fields = job.update_rule->state_names();
  fields.insert(fields.begin(), values_field);
  for (const parameter& tensor : job.model->parameters) {
    for (const std::string& field : fields) {
      const std::size_t held = job.continued->size_of(tensor.name, field);
      if (held != element_count(tensor.dimensions))
        throw bad_input(
            "train.continue_from: this job needs {} elements of {} for {}, and that run has {}; "
            "keep its optimizer type and input shape, or use train.init_from",
            element_count(tensor.dimensions), field, tensor.name, held);
    }
  }
  try {
    for (const table_settings& table : job.tables)
      require_loadable(*job.continued, table);
  } catch (const error& cause) {
    throw bad_input("train.continue_from: {}", cause.what());
  }
}

void require_fitting_labels(const prepared_job& job) {
  const std::vector<std::string>& classes = job.data.preprocessing->classes();
  const graph& model = *job.model;
  if (model.classes == 0)
    return;
  if (labels_of(job.spec.model.options) == label_kind::classes && !classes.empty() &&
      static_cast<std::int64_t>(classes.size()) != model.classes)
    throw bad_input(
        "model.layers: the data has {} classes, but the last layer, '{}', gives {} values a row; "
        "give it {} units, or list the classes in data.label_values",
        classes.size(), model.layers.back().name, model.classes, classes.size());
  for (const auto& set : {job.data.train, job.data.validation, job.data.test}) {
    if (set)
      set->require_labels_below(model.classes);
  }
}

void note_unread_sources(const graph& model, std::vector<std::string>& notes) {
  const std::string target = nlohmann::json::parse(model.canonical).value("target", "");
  for (const source& offered : model.sources) {
    const auto reads = [&](const graph_layer& node) {
      return std::ranges::count(node.inputs, offered.name) > 0;
    };
    if (offered.name != target && std::ranges::none_of(model.layers, reads))
      notes.push_back(
          fmt::format("no layer reads the source {}, so the model ignores it", offered.name));
  }
}

/// The losses of classes apply a sigmoid or a softmax themselves.
void require_logits(const graph& model, label_kind labels) {
  const graph_layer& last = model.layers.back();
  const output_range range = last.traits.range;
  if ((labels == label_kind::binary && range != output_range::any) ||
      (labels == label_kind::classes && range == output_range::bounded)) {
    throw bad_input(
        "model.layers: the loss takes logits, and turns them into probabilities itself, but the "
        "last "
        "layer, '{}', is a {}, whose values are confined; remove that layer",
        last.name, last.type);
  }
}

measuring plan_measuring(const prepared_job& job, const std::shared_ptr<const dataset>& set,
                         const std::optional<measuring_spec>& asked, std::string_view key,
                         std::string_view set_key) {
  const std::uint32_t batch_size = job.spec.train.batch_size;
  if (asked && !set)
    throw bad_input("train.{}: the job has no such set to measure; give data.{}", key, set_key);
  measuring planned{set ? batches_per_epoch(set->rows(), batch_size) : 0};
  if (!asked)
    return planned;
  planned.when = asked->when;
  if (planned.when.every_steps == 0)
    planned.when.every_steps = batches_per_epoch(job.data.train->rows(), batch_size);
  planned.batches =
      std::min(asked->batches == 0 ? UINT64_MAX : asked->batches, planned.all_batches);
  return planned;
}

/// It decides which model the job gives, so it is part of the identity.
void enter_early_stopping(prepared_job& job) {
  const early_stopping_spec& stopping = *job.spec.train.early_stopping;
  if (job.spec.cluster.worker_groups > 1)
    throw bad_input(
        "train.early_stopping: with several worker groups the model changes while it is validated, "
        "so none can be kept as the best; use one group");
  const named_metrics offered = job.model->loss->metrics({.weight = 1}, 0.5);
  std::vector<std::string_view> names;
  for (const auto& metric : offered) {
    if (!metric.first.starts_with("mean_"))
      names.emplace_back(metric.first);
  }
  if (std::ranges::count(names, stopping.metric) == 0)
    throw bad_input("train.early_stopping.metric: this model has no metric \"{}\"; {}",
                    excerpt(stopping.metric), suggest_name(stopping.metric, names));
  job.identity["train.early_stopping"] =
      fmt::format("{} with patience {}, on {} batches every {} steps after {}", stopping.metric,
                  stopping.patience, job.validation.batches, job.validation.when.every_steps,
                  job.validation.when.after);
}

void require_syncable(const prepared_job& job) {
  const auto refuse = [](const std::string& key) {
    return bad_input(
        "{}: this optimizer computes values from its own state, which would undo every sync "
        "between "
        "server groups; choose another, or use one server group",
        key);
  };
  if (!job.model->parameters.empty() && job.update_rule->derives_values_from_state())
    throw refuse("train.optimizer");
  for (std::size_t index = 0; index < job.tables.size(); ++index) {
    if (job.tables[index].rule->derives_values_from_state())
      throw refuse(job.model->tables[index].options.path_of("optimizer"));
  }
}

std::uint64_t count_steps(const train_spec& train, std::uint64_t rows) {
  // Leaves room to number the test's rounds after the steps.
  constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max() / 4;
  const std::uint64_t per_epoch = batches_per_epoch(rows, train.batch_size);
  return std::min(std::min(train.epochs.value_or(most), most / per_epoch) * per_epoch,
                  train.steps.value_or(most));
}

}  // namespace

prepared_job::prepared_job(job description, const std::filesystem::path& resumed)
    : prepared_job(description, job_origin(description.train, resumed)) {}

prepared_job::prepared_job(job& description, const job_origin& origin)
    : spec(std::move(description)),
      update_rule(make_optimizer(spec.train.optimizer)),
      continued(origin.continued),
      earlier_updates(origin.earlier_updates),
      origin_record(origin.record),
      data(open_data(spec.data, origin.request_data(spec))),
      model(std::make_shared<graph>(
          for_algorithm(build_graph(spec.model, data.train->sources()), spec.train.algorithm))),
      layout(make_plan(
          *model, {spec.cluster.workers, spec.cluster.servers, spec.cluster.exchange,
                   spec.cluster.server_groups, spec.cluster.mesh, spec.cluster.wire_precision})),
      initial(model->parameters, spec.train.seed, origin.weights, model->tables),
      identity(identity_of(*this, origin)),
      policy(spec.train, update_rule, identity),
      algorithm(read_algorithm(spec.train.algorithm, *model, layout, identity)),
      total_steps(count_steps(spec.train, data.train->rows())),
      validation(plan_measuring(*this, data.validation, spec.train.validate,
                                spec.train.early_stopping ? "early_stopping" : "validate",
                                "validation")),
      test(plan_measuring(*this, data.test, spec.train.test, "test", "test")) {
  if (model->parameters.empty() && model->tables.empty())
    throw bad_input("model.layers: no layer has parameters, so there is nothing to train");
  require_fitting_labels(*this);
  note_unread_sources(*model, data.notes);
  if (spec.cluster.worker_groups == 1 && spec.train.warmup_steps > 0) {
    data.notes.emplace_back(
        "train.warmup_steps does nothing with one worker group; a rate warms up by train.schedule");
  }
  std::ranges::copy(origin.notes, std::back_inserter(data.notes));
  if (const std::string positive = positive_class(data.preprocessing->classes()); !positive.empty())
    data.notes.push_back(fmt::format("the positive class is \"{}\"", excerpt(positive)));
  // A run that has begun stays free to go on, whatever is refused of a new one.
  if (!origin.resumed && !continued) {
    require_logits(*model, labels_of(spec.model.options));
    initial.require_matches();
    origin.require_read_alike(*model, initial, *data.preprocessing);
  }
  for (const table_spec& table : model->tables)
    tables.push_back(read_table_settings(table, spec.train.seed, update_rule, identity));
  if (!tables.empty() && earlier_updates + total_steps > most_table_updates)
    throw bad_input("train: a sparse table takes at most {} steps, and this job would make it {}",
                    most_table_updates, earlier_updates + total_steps);
  if (continued)
    require_continuable(*this);
  if (spec.train.early_stopping)
    enter_early_stopping(*this);
  if (spec.cluster.server_groups > 1)
    require_syncable(*this);
}

double prepared_job::score_of(const named_metrics& metrics) const {
  const std::string& name = spec.train.early_stopping->metric;
  const double value = set_result{0, metrics}.metric(name).value_or(std::nan(""));
  if (!std::isfinite(value))
    throw bad_input(
        "train.early_stopping.metric: the validation's rows give no {}; they need weight, and for "
        "auc "
        "both classes",
        name);
  return name == "auc" || name.find("accuracy") != std::string::npos ? value : -value;
}

bool prepared_job::checks_balance() const {
  const balance_spec& balance = spec.train.balance;
  return !tables.empty() && balance.on_bad_verdict != balance_spec::action::off &&
         (spec.cluster.servers > 1 || balance.log);
}

std::uint64_t prepared_job::skipped_rows() const {
  std::uint64_t count = 0;
  for (const auto& set : {data.train, data.validation, data.test})
    count += set ? set->skipped_rows().size() : 0;
  return count;
}

cut prepared_job::cut_at(std::uint64_t step) const {
  const data_position next = position_of_batch(step, data.train->rows(), spec.train.batch_size);
  return {step, step + earlier_updates, next.epoch, next.row};
}

std::uint64_t prepared_job::samples_after(std::uint64_t step) const {
  const cut where = cut_at(step);
  return where.epoch * data.train->rows() + where.row;
}

std::optional<run_summary> prepared_job::finished_in(const std::filesystem::path& run) const {
  auto summary = read_summary(run);
  std::error_code ignored;
  if (!summary || summary->status != "finished" ||
      (summary->steps < total_steps && !summary->stopped_early) ||
      !std::filesystem::exists(run / run_files::model, ignored))
    return std::nullopt;
  const auto label = read_run_label(run);
  return label && label->identity == identity ? summary : std::nullopt;
}

}  // namespace troupe::internal
