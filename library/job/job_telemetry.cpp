#include "library/job/job_telemetry.hpp"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "config/units.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/net/metrics/metrics_json.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_recoveries_shown = 16;

named_metrics numbers_in(const nlohmann::ordered_json& object,
                         std::initializer_list<std::string_view> except) {
  named_metrics numbers = metrics_in(object);
  std::erase_if(numbers,
                [&](const auto& number) { return std::ranges::count(except, number.first) > 0; });
  return numbers;
}

/// The metrics among a report's numbers. Only some training batches are ranked, so a report without
/// one keeps the `earlier` metrics that need a ranking.
named_metrics training_metrics(named_metrics numbers, const named_metrics& earlier) {
  std::erase_if(numbers, [](const auto& number) {
    return number.first == "train_seconds" || number.first == "samples_per_second";
  });
  for (const auto& [name, value] : earlier) {
    const auto type = find_metric(name);
    if (type && type->from_ranking && !value_of(numbers, name))
      numbers.emplace_back(name, value);
  }
  return numbers;
}

std::vector<calibration_curve> calibration_of(std::span<const model_head> heads,
                                              const evaluation& result) {
  std::vector<calibration_curve> curves;
  for (std::size_t head = 0; head < heads.size(); ++head) {
    calibration_curve curve{heads.size() == 1 ? "" : heads[head].name};
    std::ranges::copy_if(result.calibration, std::back_inserter(curve.bins),
                         [&](const calibration_bin& bin) { return bin.head == head; });
    if (heads[head].loss->task().classes == 2 && !curve.bins.empty())
      curves.push_back(std::move(curve));
  }
  return curves;
}

void derive_from_step(const prepared_job& job, job_view& shown) {
  shown.samples = job.samples_after(shown.step);
  shown.epoch = job.position_at(std::max<std::uint64_t>(shown.step, 1) - 1).epoch + 1;
}

/// Shows the metrics of the model that is kept. `trained` is the training curve.
void show_finished(const run_summary& summary, const std::vector<curve_point>& trained,
                   job_view& shown) {
  shown.best_step = summary.best_step;
  shown.stopped_early = summary.stopped_early;
  const std::uint64_t kept = summary.best_step.value_or(summary.steps);
  if (summary.validation)
    shown.metrics["validation"] = {kept, summary.validation->metrics};
  if (summary.test)
    shown.metrics["test"] = {kept, summary.test->metrics};
  // A report covers the steps up to its own.
  if (const auto then = std::ranges::lower_bound(trained, kept, {}, &curve_point::step);
      then != trained.end() && kept < summary.steps)
    shown.metrics["train"] = {then->step, training_metrics(then->values, {})};
  for (const auto& [name, rows] : summary.table_rows)
    shown.tables[name].rows = static_cast<double>(rows);
}

}  // namespace

job_telemetry::job_telemetry(std::shared_ptr<const prepared_job> job,
                             std::shared_ptr<telemetry_cache> cache)
    : job_(std::move(job)), cache_(std::move(cache)) {
  if (!cache_)
    return;
  change([this](job_view& shown) {
    shown.total_steps = job_->total_steps;
    shown.may_stop_early = job_->spec.train.early_stopping.has_value();
    if (const auto& classes = job_->data.preprocessing->classes(); classes.size() == 2)
      shown.positive_class = classes[1];
  });
  cache_->derive_by([described = job_](job_view& shown) { derive_from_step(*described, shown); });
}

void job_telemetry::change(const std::function<void(job_view&)>& edit) const {
  if (cache_)
    cache_->change_job(edit);
}

void job_telemetry::add_line(const nlohmann::ordered_json& line) const {
  if (!cache_ || !line["step"].is_number_unsigned())
    return;
  const auto step = line["step"].get<std::uint64_t>();
  for (const char* set : {"validation", "test"}) {
    if (!line.contains(set))
      continue;
    const named_metrics metrics = numbers_in(line[set], {"rows"});
    cache_->plot(set, {step, metrics});
    change([&](job_view& shown) { shown.metrics[set] = {step, metrics}; });
  }
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number() ? line[key].get<double>() : 0;
  };
  if (number("epoch") < 1)
    return;
  const named_metrics numbers = numbers_in(line, {"step", "epoch", "samples"});
  cache_->plot("train", {step, numbers});
  change([&](job_view& shown) {
    shown.step = std::max(shown.step, step);
    shown.epoch = static_cast<std::uint64_t>(number("epoch"));
    shown.samples = static_cast<std::uint64_t>(number("samples"));
    shown.train_seconds = number("train_seconds");
    shown.metrics["train"] = {step, training_metrics(numbers, shown.metrics["train"].values)};
  });
}

void job_telemetry::clear_curves() const {
  if (cache_)
    cache_->clear_curves();
}

void job_telemetry::show_calibration(const evaluations& results) const {
  change([&](job_view& shown) {
    if (results.validation.totals.rows > 0)
      shown.calibration["validation"] = calibration_of(job_->model->heads, results.validation);
    if (results.test.totals.rows > 0)
      shown.calibration["test"] = calibration_of(job_->model->heads, results.test);
  });
}

void job_telemetry::go_back_to(const job_position& start, std::uint64_t reported_step) {
  change([&](job_view& shown) {
    reached_step_ = std::max({shown.step, start.step, reported_step});
    shown.status = "starting";
    shown.calibration.clear();
    shown.step = shown.first_step = start.step;
    shown.earlier_train_seconds = in_seconds(duration(start.train_nanoseconds));
    shown.only_measures = start.step >= job_->total_steps || job_->has_stopped_early(start.best);
    if (shown.only_measures && (start.best.exists || start.best.last_step_is_better))
      shown.best_step = start.model_step();
  });
}

void job_telemetry::begin_generation(const job_position& start, const run_writer& store,
                                     std::optional<duration> checkpoint_age) {
  if (!cache_)
    return;
  change([&](job_view& shown) {
    shown.status = store.is_recovery() ? "recovering" : "starting";
    shown.generation = store.generation();
    shown.recoveries = store.recoveries();
    shown.step = start.step;
    shown.samples = job_->samples_after(start.step);
    shown.samples_per_second = 0;
    shown.train_seconds = in_seconds(duration(start.train_nanoseconds));
  });
  if (checkpoint_age)
    cache_->note_checkpoint(start.step, *checkpoint_age);
  if (store.is_recovery())
    note_recovery(start.step);
}

void job_telemetry::note_loss(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  loss_ = cause;
}

void job_telemetry::note_recovery(std::uint64_t to_step) {
  const std::lock_guard lock(mutex_);
  // Only the Tracker's own loss goes untold.
  const std::string cause = loss_.empty() ? "lost the Tracker's process" : std::exchange(loss_, {});
  change([&](job_view& shown) {
    auto& log = shown.recovery_log;
    log.push_back({cause, reached_step_, to_step, std::chrono::steady_clock::now()});
    if (log.size() > most_recoveries_shown)
      log.erase(log.begin());
  });
}

void job_telemetry::note_running(const std::vector<node_index>& present) const {
  change([&](job_view& shown) {
    shown.status = "running";
    shown.started_with = present;
  });
}

void job_telemetry::note_checkpoint(std::uint64_t step) const {
  if (cache_)
    cache_->note_checkpoint(step, {});
}

void job_telemetry::note_concluding() const {
  change([](job_view& shown) { shown.status = "concluding"; });
}

void job_telemetry::note_end(const run_summary& summary) const {
  if (!cache_)
    return;
  const std::vector<curve_point> trained = cache_->view().job.value().curves["train"];
  change([&](job_view& shown) {
    shown.status = summary.status;
    shown.error = summary.error;
    // A summary counts only what is saved, and a failed job may have come further.
    if (summary.status != "failed" || shown.step <= summary.steps) {
      shown.step = summary.steps;
      shown.train_seconds = summary.train_seconds;
    }
    derive_from_step(*job_, shown);
    shown.samples_per_second =
        shown.train_seconds > 0 ? static_cast<double>(shown.samples) / shown.train_seconds : 0;
    if (summary.status == "finished")
      show_finished(summary, trained, shown);
  });
}

}  // namespace troupe::internal
