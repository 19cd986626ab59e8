#include <utility>

#include "config/job.hpp"
#include "config/nested_option.hpp"

namespace troupe::internal {
namespace {

// Low enough that epochs times rows, and steps times batch size, stay within 64 bits.
constexpr std::int64_t most_epochs = 1'000'000;
constexpr std::int64_t most_steps = 1'000'000'000'000;
constexpr std::int64_t most_batch_rows = std::int64_t{1} << 24;

namespace period_keys {
constexpr integer_option every_steps{"every", "A count of steps.", {1, most_steps}, optional_key};
constexpr integer_option after{"after", "The first step that counts.", {0, most_steps}, 0};

constexpr std::string_view steps_or_time = "A count of steps, or a duration.";
constexpr duration_option checkpoint_time{every_steps.key, "", std::chrono::seconds(4)};
constexpr duration_option report_time{every_steps.key, "", std::chrono::seconds(1)};
constexpr either_option checkpoint_every{
    every_steps.key, steps_or_time, {every_steps, checkpoint_time}, optional_key};
constexpr either_option report_every{
    every_steps.key, steps_or_time, {every_steps, report_time}, optional_key};

constexpr auto debug_every = with_default(every_steps, 100);
constexpr auto measuring_every =
    with_key(every_steps.key, "A count of steps. By default an epoch.", every_steps, optional_key);
constexpr integer_option batches{
    "steps",
    "How many of the set's batches to use, from its start. By default all.",
    {1, most_steps},
    optional_key};
}  // namespace period_keys

namespace stopping_keys {
// The schema takes the names from the registry of metrics.
constexpr auto metric =
    shared_as("metric", text_option{"metric", "One of the metrics that the loss gives.", "loss"});
constexpr integer_option patience{
    "patience",
    "Training stops after this many validations in a row that are no better than the best.",
    {1, most_steps},
    3};
}  // namespace stopping_keys

namespace balance_keys {
constexpr balance_spec usual;
constexpr name_list actions{"off", "warn", "stop"};
constexpr choice_option action{"action", "What a bad verdict does. off checks nothing.", actions,
                               actions.begin()[static_cast<int>(usual.on_bad_verdict)]};
constexpr number_option degree{"degree",
                               "A batch is unbalanced if a server gets more than this times the "
                               "mean, or less than the mean over this.",
                               {.least = 1},
                               usual.degree};
constexpr integer_option batches{
    "batches", "The verdict comes after this many.", {1, most_steps}, usual.batches};
constexpr number_option ratio{
    "ratio",
    "The verdict is bad if the share of unbalanced batches is above this.",
    {0, 1},
    usual.ratio};
constexpr boolean_option log{"log", "Whether to log each of those batches' bytes by server.",
                             usual.log};
}  // namespace balance_keys

namespace train_keys {
constexpr integer_option epochs{
    "epochs",
    "Training stops after this many passes over the data, or at steps if that comes first.",
    {1, most_epochs},
    optional_key};
constexpr integer_option steps{
    "steps",
    "Training stops after this many batches. 0 writes the initial model.",
    {0, most_steps},
    optional_key};
constexpr integer_option batch_size{
    "batch_size", "Rows a step, over all workers of a group.", {1, most_batch_rows}, optional_key};
constexpr integer_option seed{
    "seed", "Fixes the initial values and the order of rows.", {.least = 0}, 0};
constexpr boolean_option shuffle{"shuffle", "Whether to shuffle the rows in each epoch.", true};
constexpr deferred_option optimizer{"optimizer", "How gradients change values.", optional_key};
constexpr deferred_option schedule{"schedule", "How the rate changes. By default it is fixed.",
                                   optional_key};
constexpr deferred_option clip{"clip", "Limits on gradients.", optional_key};
constexpr deferred_option algorithm{
    "algorithm", "How a worker turns its rows into gradients. By default back-propagation.",
    optional_key};
constexpr list_option init_from{
    "init_from",
    "Safetensors files or runs' folders, loaded by tensor name. Later ones win.",
    any_path,
    optional_key,
    {.or_single = true}};
constexpr path_option continue_from{"continue_from",
                                    "An earlier run's folder, whose values and optimizer state go "
                                    "on to this job's data. Not together with init_from.",
                                    optional_key};

constexpr object_option checkpoint{"checkpoint",
                                   "When to write a checkpoint.",
                                   {period_keys::checkpoint_every, period_keys::after},
                                   optional_key};
constexpr object_option report{"report",
                               "When to report progress and add a line to metrics.jsonl.",
                               {period_keys::report_every, period_keys::after},
                               optional_key};
constexpr option_list measuring{period_keys::measuring_every, period_keys::after,
                                period_keys::batches};
constexpr object_option validate{"validate",
                                 "When to measure the model on the validation set while training.",
                                 measuring, optional_key};
constexpr object_option test{"test", "When to measure the model on the test set while training.",
                             measuring, optional_key};
constexpr object_option early_stopping{
    "early_stopping",
    "Keeps the model of the best validation, and stops when no better one comes.",
    {stopping_keys::metric, stopping_keys::patience},
    optional_key};
constexpr integers_option cutoffs{
    "cutoffs",
    "Each K for which ndcg@K and recall@K are measured, over data.group. By default 10.",
    0,
    {1, most_cutoff},
    optional_key};
constexpr object_option debug{
    "debug",
    "When to report the norms of each layer's output, parameters and gradients.",
    {period_keys::debug_every, period_keys::after},
    optional_key};

constexpr integer_option max_staleness{
    "max_staleness",
    "How many steps a worker group may be ahead of the slowest. By default any number.",
    {0, most_steps},
    optional_key};
constexpr integer_option warmup_steps{
    "warmup_steps", "The first worker group trains alone for this many steps.", {0, most_steps}, 0};
constexpr integer_option sync_every{
    "sync_every", "How many updates a server group makes between syncs.", {1, most_steps}, 10};
constexpr number_option sync_scale{
    "sync_scale",
    "The share of a group's change that goes into the global value. By default 1 / server_groups.",
    {1e-6, 1},
    optional_key};
constexpr object_option balance_check{
    "balance_check",
    "The check that sparse keys load the servers evenly.",
    {balance_keys::degree, balance_keys::batches, balance_keys::ratio, balance_keys::action,
     balance_keys::log},
    optional_key};
}  // namespace train_keys

period finish_period(section& options, period result) {
  result.after = period_keys::after.read(options);
  options.finish();
  return result;
}

period read_period(section options, const duration_option& every) {
  if (options.has(every) && !options.holds_text(every))
    return finish_period(options,
                         {static_cast<std::uint64_t>(period_keys::every_steps.read(options))});
  return finish_period(options, {.every_time = every.read(options)});
}

period read_step_period(section options, const integer_option& every) {
  if (options.holds_text(every))
    throw options.refuse(every, "give a count of steps, since all workers must agree on the step");
  return finish_period(
      options, {static_cast<std::uint64_t>(every.read(options, every.fallback.value_or(0)))});
}

std::optional<measuring_spec> read_measuring(section& train, std::string_view key) {
  if (!train.has(key))
    return std::nullopt;
  section options = train.child(key);
  const std::uint64_t batches = period_keys::batches.read(options, 0);
  return measuring_spec{read_step_period(std::move(options), period_keys::measuring_every),
                        batches};
}

void read_measurements(section& options, train_spec& train) {
  train.validate = read_measuring(options, train_keys::validate);
  train.test = read_measuring(options, train_keys::test);
  if (options.has(train_keys::cutoffs)) {
    if (options.items(train_keys::cutoffs).empty())
      throw options.refuse(train_keys::cutoffs, "is empty; give at least one K, or remove the key");
    const std::vector<std::int64_t> cutoffs = train_keys::cutoffs.read(options);
    train.cutoffs.assign(cutoffs.begin(), cutoffs.end());
  }
  if (options.has(train_keys::debug))
    train.debug = read_step_period(options.child(train_keys::debug), period_keys::debug_every);
  if (!options.has(train_keys::early_stopping))
    return;
  section stopping = options.child(train_keys::early_stopping);
  train.early_stopping = {stopping_keys::metric.read(stopping)};
  train.early_stopping->patience = stopping_keys::patience.read(stopping);
  stopping.finish();
  if (!train.validate)
    train.validate.emplace();
}

void read_group_settings(section& options, train_spec& train) {
  train.max_staleness = train_keys::max_staleness.find(options);
  train.warmup_steps = train_keys::warmup_steps.read(options);
  train.sync_every = train_keys::sync_every.read(options);
  train.sync_scale = train_keys::sync_scale.find(options);
}

balance_spec read_balance(section options) {
  balance_spec balance;
  balance.on_bad_verdict = balance_keys::action.read_as<balance_spec::action>(options);
  balance.degree = balance_keys::degree.read(options);
  balance.batches = balance_keys::batches.read(options);
  balance.ratio = balance_keys::ratio.read(options);
  balance.log = balance_keys::log.read(options);
  options.finish();
  if (balance.log && balance.on_bad_verdict == balance_spec::action::off)
    throw options.refuse(balance_keys::log, R"(a check whose action is "off" has nothing to log)");
  return balance;
}

}  // namespace

constinit const object_option train_option{
    "train",
    "How to train, and when to stop, measure and save. With model.type, every key has a default.",
    {train_keys::epochs,         train_keys::steps,         train_keys::batch_size,
     train_keys::seed,           train_keys::shuffle,       train_keys::optimizer,
     train_keys::schedule,       train_keys::clip,          train_keys::algorithm,
     train_keys::init_from,      train_keys::continue_from, train_keys::checkpoint,
     train_keys::report,         train_keys::validate,      train_keys::test,
     train_keys::early_stopping, train_keys::debug,         train_keys::max_staleness,
     train_keys::warmup_steps,   train_keys::sync_every,    train_keys::sync_scale,
     train_keys::balance_check,  train_keys::cutoffs},
    optional_key};

bool period::fires(std::uint64_t step, duration since_last) const {
  if (step < after)
    return false;
  return every_steps != 0 ? (step - after) % every_steps == 0 : since_last >= every_time;
}

train_spec read_train(section options, bool is_whole) {
  train_spec train{.options = options};
  train.epochs = train_keys::epochs.find(options);
  train.steps = train_keys::steps.find(options);
  if (is_whole)
    options.require(train_keys::batch_size);
  train.batch_size = train_keys::batch_size.read(options, 0);
  train.seed = train_keys::seed.read(options);
  train.shuffle = train_keys::shuffle.read(options);
  if (is_whole)
    options.require(train_keys::optimizer);
  train.optimizer = options.child(train_keys::optimizer);
  train.schedule = options.child(train_keys::schedule);
  train.clip = options.child(train_keys::clip);
  train.algorithm = options.child(train_keys::algorithm);
  if (options.has(train_keys::init_from))
    train.init_from = options.files(train_keys::init_from);
  if (options.has(train_keys::continue_from))
    train.continue_from = train_keys::continue_from.read(options);
  train.checkpoint =
      read_period(options.child(train_keys::checkpoint), period_keys::checkpoint_time);
  train.report = read_period(options.child(train_keys::report), period_keys::report_time);
  train.balance = read_balance(options.child(train_keys::balance_check));
  read_measurements(options, train);
  read_group_settings(options, train);
  // First, so that a misspelt `epochs` is reported as that and not as missing.
  options.finish();
  if (is_whole && !train.epochs && !train.steps)
    throw options.refuse("", R"(give "epochs", "steps" or both, to say when to stop)");
  if (!train.init_from.empty() && !train.continue_from.empty())
    throw options.refuse(train_keys::continue_from,
                         "it and init_from both set the first values; keep one");
  return train;
}

}  // namespace troupe::internal
