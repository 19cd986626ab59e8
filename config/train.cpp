#include <algorithm>
#include <array>

#include "config/job.hpp"

namespace troupe::internal {
namespace {

// Low enough that epochs times rows, and steps times batch size, stay within 64 bits.
constexpr std::int64_t most_epochs = 1'000'000;
constexpr std::int64_t most_steps = 1'000'000'000'000;
constexpr std::int64_t most_batch_rows = std::int64_t{1} << 24;

period read_period(section options, period result) {
  if (options.holds_text("every")) {
    result.every_time = options.time("every");
  } else if (options.has("every")) {
    result.every_steps = options.integer("every", {1, most_steps});
    result.every_time = {};
  }
  result.after = options.integer("after", {0, most_steps}, 0);
  options.finish();
  return result;
}

period read_step_period(section options, std::uint64_t every_steps) {
  if (options.holds_text("every"))
    throw options.refuse("every",
                         "give a count of steps, since all workers must agree on the step");
  return read_period(std::move(options), {every_steps});
}

std::optional<measuring_spec> read_measuring(section& train, std::string_view key) {
  if (!train.has(key))
    return std::nullopt;
  section options = train.child(key);
  const std::uint64_t batches =
      options.has("steps") ? options.integer("steps", {1, most_steps}) : 0;
  return measuring_spec{read_step_period(std::move(options), 0), batches};
}

void read_measurements(section& options, train_spec& train) {
  train.validate = read_measuring(options, "validate");
  train.test = read_measuring(options, "test");
  if (options.has("debug"))
    train.debug = read_step_period(options.child("debug"), 100);
  if (!options.has("early_stopping"))
    return;
  section stopping = options.child("early_stopping");
  train.early_stopping = {stopping.text("metric", "loss")};
  train.early_stopping->patience = stopping.integer("patience", {1, most_steps}, 3);
  stopping.finish();
  if (!train.validate)
    train.validate.emplace();
}

void read_group_settings(section& options, train_spec& train) {
  if (options.has("max_staleness"))
    train.max_staleness = options.integer("max_staleness", {0, most_steps});
  train.warmup_steps = options.integer("warmup_steps", {0, most_steps}, 0);
  train.sync_every =
      options.integer("sync_every", {1, most_steps}, static_cast<std::int64_t>(train.sync_every));
  if (options.has("sync_scale"))
    train.sync_scale = options.number("sync_scale", {1e-6, 1});
}

balance_spec read_balance(section options) {
  constexpr std::array<std::string_view, 3> actions{"off", "warn", "stop"};
  balance_spec balance;
  const std::string action = options.choice("action", actions, "warn");
  balance.on_bad_verdict = static_cast<balance_spec::action>(
      std::find(actions.begin(), actions.end(), action) - actions.begin());
  balance.degree = options.number("degree", {.least = 1}, balance.degree);
  balance.batches =
      options.integer("batches", {1, most_steps}, static_cast<std::int64_t>(balance.batches));
  balance.ratio = options.number("ratio", {0, 1}, balance.ratio);
  balance.log = options.boolean("log", balance.log);
  options.finish();
  if (balance.log && balance.on_bad_verdict == balance_spec::action::off)
    throw options.refuse("log", R"(a check whose action is "off" has nothing to log)");
  return balance;
}

}  // namespace

bool period::fires(std::uint64_t step, duration since_last) const {
  if (step < after)
    return false;
  return every_steps != 0 ? (step - after) % every_steps == 0 : since_last >= every_time;
}

train_spec read_train(section options) {
  train_spec train;
  if (options.has("epochs"))
    train.epochs = options.integer("epochs", {1, most_epochs});
  if (options.has("steps"))
    train.steps = options.integer("steps", {0, most_steps});
  train.batch_size = options.integer("batch_size", {1, most_batch_rows});
  train.seed = options.integer("seed", {.least = 0}, 0);
  train.shuffle = options.boolean("shuffle", train.shuffle);
  options.require("optimizer");
  train.optimizer = options.child("optimizer");
  train.schedule = options.child("schedule");
  train.clip = options.child("clip");
  train.algorithm = options.child("algorithm");
  if (options.has("init_from"))
    train.init_from = options.files("init_from");
  if (options.has("continue_from"))
    train.continue_from = options.file("continue_from");
  train.checkpoint = read_period(options.child("checkpoint"), train.checkpoint);
  train.report = read_period(options.child("report"), train.report);
  train.balance = read_balance(options.child("balance_check"));
  read_measurements(options, train);
  read_group_settings(options, train);
  // First, so that a misspelt `epochs` is reported as that and not as missing.
  options.finish();
  if (!train.epochs && !train.steps)
    throw options.refuse("", R"(give "epochs", "steps" or both, to say when to stop)");
  if (!train.init_from.empty() && !train.continue_from.empty())
    throw options.refuse("continue_from", "it and init_from both set the first values; keep one");
  return train;
}

}  // namespace troupe::internal
