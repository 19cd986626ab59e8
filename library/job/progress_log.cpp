#include "library/job/progress_log.hpp"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "actors/runtime/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr duration shortest_between_lines = std::chrono::milliseconds(500);

constexpr std::size_t most_recoveries_shown = 16;

named_metrics numbers_in(const nlohmann::ordered_json& object,
                         std::initializer_list<std::string_view> except) {
  named_metrics numbers;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number() && std::ranges::count(except, name) == 0)
      numbers.emplace_back(name, value.get<double>());
  }
  return numbers;
}

/// Those among a report's numbers. One without a ranked batch keeps the AUC of the `earlier`.
named_metrics training_metrics(named_metrics numbers, const named_metrics& earlier) {
  std::erase_if(numbers, [](const auto& number) {
    return number.first == "train_seconds" || number.first == "samples_per_second";
  });
  const auto auc = std::ranges::find(earlier, "auc", &named_metrics::value_type::first);
  if (auc != earlier.end() && !set_result{0, numbers}.metric("auc"))
    numbers.push_back(*auc);
  return numbers;
}

/// Takes a line of `metrics.jsonl`, so that a resumed run's curves are those of an unbroken one.
void put_in_cache(telemetry_cache* cache, const nlohmann::ordered_json& line) {
  if (cache == nullptr || !line["step"].is_number_unsigned())
    return;
  const auto step = line["step"].get<std::uint64_t>();
  for (const char* set : {"validation", "test"}) {
    if (!line.contains(set))
      continue;
    const named_metrics metrics = numbers_in(line[set], {"rows"});
    cache->plot(set, {step, metrics});
    cache->change_job([&](job_view& job) { job.metrics[set] = {step, metrics}; });
  }
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number() ? line[key].get<double>() : 0;
  };
  if (number("epoch") < 1)
    return;
  const named_metrics numbers = numbers_in(line, {"step", "epoch", "samples"});
  cache->plot("train", {step, numbers});
  cache->change_job([&](job_view& job) {
    job.step = std::max(job.step, step);
    job.epoch = static_cast<std::uint64_t>(number("epoch"));
    job.samples = static_cast<std::uint64_t>(number("samples"));
    job.train_seconds = number("train_seconds");
    job.metrics["train"] = {step, training_metrics(numbers, job.metrics["train"].values)};
  });
}

/// The step of the file's last whole line, or 0.
std::uint64_t last_step_in(const std::filesystem::path& file) {
  std::ifstream lines(file);
  std::string last;
  for (std::string line; std::getline(lines, line) && !lines.eof();)
    last.swap(line);
  const auto report = nlohmann::ordered_json::parse(last, nullptr, false);
  return report.contains("step") && report["step"].is_number_unsigned()
             ? report["step"].get<std::uint64_t>()
             : 0;
}

void add_set(nlohmann::ordered_json& line, const char* key, const evaluation& result,
             const graph& model) {
  if (result.totals.rows == 0)
    return;
  line[key]["rows"] = static_cast<std::uint64_t>(result.totals.rows);
  std::string figures;
  for (const auto& [name, value] : result.metrics_by(*model.loss)) {
    line[key][name] = value;
    if (!name.starts_with("mean_") && name != "log_loss")
      figures += fmt::format("  {} {:.4f}", name, value);
  }
  log_info("step {}  {}{}", line["step"].get<std::uint64_t>(), key, figures);
}

/// `squares` has two numbers for each of the `things`.
template <class Things>
void add_norms(nlohmann::ordered_json& line, const char* key, const Things& things,
               const std::vector<double>& squares) {
  for (std::size_t index = 0; index < std::min(things.size(), squares.size() / 2); ++index) {
    const double value = std::sqrt(squares[2 * index]);
    const double gradient = std::sqrt(squares[2 * index + 1]);
    line["debug"][key][things[index].name] = {{"value_norm", value}, {"gradient_norm", gradient}};
    log_info("step {}  {}  value norm {:.4g}  gradient norm {:.4g}",
             line["step"].get<std::uint64_t>(), things[index].name, value, gradient);
  }
}

}  // namespace

progress_log::progress_log(const prepared_job& job, telemetry_cache* cache)
    : job_(job), cache_(cache) {
  if (cache_ == nullptr)
    return;
  cache_->change_job([&job](job_view& shown) {
    shown.may_stop_early = job.spec.train.early_stopping.has_value();
    if (const auto& classes = job.data.preprocessing->classes(); classes.size() == 2)
      shown.positive_class = classes[1];
  });
}

void progress_log::add_line(const std::string& line) {
  const std::lock_guard lock(mutex_);
  unsaved_ += line + "\n";
}

void progress_log::save() {
  std::unique_lock lock(mutex_);
  const std::string lines = std::exchange(unsaved_, {});
  lock.unlock();
  file_->write(lines);
}

void progress_log::note_loss(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  loss_ = cause;
}

void progress_log::show_recovery() {
  if (cache_ == nullptr)
    return;
  const std::lock_guard lock(mutex_);
  // Only the Tracker's own loss goes untold.
  const std::string cause = loss_.empty() ? "lost the Tracker's process" : std::exchange(loss_, {});
  cache_->change_job([&](job_view& shown) {
    auto& log = shown.recovery_log;
    log.push_back({cause, reached_step_, start_.step, std::chrono::steady_clock::now()});
    if (log.size() > most_recoveries_shown)
      log.erase(log.begin());
  });
}

void progress_log::show_end(const run_summary& summary) const {
  if (cache_ == nullptr)
    return;
  const std::vector<curve_point> trained = cache_->view().job.value().curves["train"];
  cache_->change_job([&](job_view& shown) {
    shown.status = summary.status;
    shown.error = summary.error;
    // A summary counts only what is saved, and a failed job may have come further.
    if (summary.status != "failed" || shown.step <= summary.steps) {
      shown.step = summary.steps;
      shown.train_seconds = summary.train_seconds;
    }
    shown.samples = job_.samples_after(shown.step);
    shown.epoch = job_.cut_at(std::max<std::uint64_t>(shown.step, 1) - 1).epoch + 1;
    shown.samples_per_second =
        shown.train_seconds > 0 ? static_cast<double>(shown.samples) / shown.train_seconds : 0;
    if (summary.status != "finished")
      return;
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
  });
}

void progress_log::show(const message::measured& news) {
  nlohmann::ordered_json line = {{"step", news.step}};
  add_set(line, "validation", news.results.validation, *job_.model);
  add_set(line, "test", news.results.test, *job_.model);
  add_norms(line, "layers", job_.model->layers, news.layer_squares);
  add_norms(line, "parameters", job_.model->parameters, news.parameter_squares);
  add_line(line.dump());
  put_in_cache(cache_, line);
}

void progress_log::restart(const cut& start, const std::filesystem::path& earlier,
                           const std::filesystem::path& file) {
  start_ = start;
  last_shown_.reset();
  if (cache_ != nullptr) {
    const std::uint64_t reported = std::max(start.step, last_step_in(earlier));
    cache_->change_job([&](job_view& shown) {
      reached_step_ = std::max(shown.step, reported);
      shown.status = "starting";
      shown.step = shown.first_step = start.step;
      shown.earlier_train_seconds = in_seconds(duration(start.train_nanoseconds));
      shown.only_measures = start.step >= job_.total_steps || job_.has_stopped_early(start.best);
      if (shown.only_measures && (start.best.exists || start.best.last_step_is_better))
        shown.best_step = start.model_step();
    });
  }
  file_.emplace(file).write(replay(earlier, start.step));
}

std::string progress_log::replay(const std::filesystem::path& earlier,
                                 std::uint64_t last_step) const {
  if (cache_ != nullptr)
    cache_->clear_curves();
  std::ifstream lines(earlier);
  std::string kept;
  // A line without its newline was cut off by a kill.
  for (std::string line; std::getline(lines, line) && !lines.eof(); kept += line + "\n") {
    const auto report = nlohmann::ordered_json::parse(line, nullptr, false);
    if (!report.contains("step") || report["step"] > last_step)
      break;
    put_in_cache(cache_, report);
  }
  return kept;
}

void progress_log::show(const message::progress& news) {
  const std::string loss =
      news.totals.weight > 0 ? fmt::format("{:.4f}", news.totals.loss / news.totals.weight) : "-";
  const double speed = news.totals.rows / std::max(in_seconds(news.interval), 1e-9);
  nlohmann::ordered_json line = {
      {"step", news.step},
      {"epoch", job_.cut_at(news.step - 1).epoch + 1},
      {"samples", job_.samples_after(news.step)},
      {"train_seconds", in_seconds(duration(start_.train_nanoseconds) + news.elapsed)},
      {"samples_per_second", speed}};
  for (const auto& [name, value] : evaluation{news.totals, news.auc}.metrics_by(*job_.model->loss))
    line[name] = value;
  if (!news.group_steps.empty())
    line["group_steps"] = news.group_steps;
  add_line(line.dump());
  put_in_cache(cache_, line);

  if (last_shown_ && news.elapsed - *last_shown_ < shortest_between_lines &&
      news.step < job_.total_steps)
    return;
  // The first step pays for warming up, so it says nothing about the time left.
  std::string left;
  if (news.step - start_.step > 1 && news.step < job_.total_steps) {
    const double remaining = in_seconds(news.elapsed) *
                             static_cast<double>(job_.total_steps - news.step) /
                             static_cast<double>(news.step - start_.step);
    left = fmt::format(
        "  {} left",
        format_duration(std::chrono::seconds(std::lround(std::clamp(remaining, 1.0, 1e9)))));
  }
  last_shown_ = news.elapsed;
  show_progress(fmt::format("step {}/{}  loss {}  {:.0f} samples/s{}", news.step, job_.total_steps,
                            loss, speed, left));
}

}  // namespace troupe::internal
