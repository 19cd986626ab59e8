#include "library/job/progress_log.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "actors/runtime/log.hpp"
#include "config/units.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/net/metrics/metrics_json.hpp"

namespace troupe::internal {
namespace {

constexpr duration shortest_between_lines = std::chrono::milliseconds(500);

/// The step of the file's last whole line, or 0.
std::uint64_t last_step_in(const std::filesystem::path& file) {
  std::ifstream lines(file);
  std::string last;
  for (std::string line; std::getline(lines, line) && !lines.eof();)
    last.swap(line);
  const auto parsed = nlohmann::ordered_json::parse(last, nullptr, false);
  return parsed.contains("step") && parsed["step"].is_number_unsigned()
             ? parsed["step"].get<std::uint64_t>()
             : 0;
}

void add_set(nlohmann::ordered_json& line, const char* key, const evaluation& result,
             const graph& model) {
  if (result.totals.rows == 0)
    return;
  line[key]["rows"] = static_cast<std::uint64_t>(result.totals.rows);
  const named_metrics metrics = metrics_of(model.heads, result);
  put_metrics(metrics, line[key]);
  for (const task_metrics& task : split_by_task(headline_metrics(metrics))) {
    std::string figures = task.label.empty() ? "" : "  tasks." + task.label;
    for (const auto& [name, value] : task.metrics)
      figures += fmt::format("  {} {:.4f}", name, value);
    log_info("step {}  {}{}", line["step"].get<std::uint64_t>(), key, figures);
  }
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

void progress_log::add_line(const nlohmann::ordered_json& line) {
  telemetry_.add_line(line);
  const std::string text = line.dump() + "\n";
  const std::lock_guard lock(mutex_);
  unsaved_ += text;
}

void progress_log::save() {
  std::unique_lock lock(mutex_);
  const std::string lines = std::exchange(unsaved_, {});
  lock.unlock();
  file_->write(lines);
}

void progress_log::add(const message::measured& report) {
  nlohmann::ordered_json line = {{"step", report.step}};
  add_set(line, "validation", report.results.validation, *job_.model);
  add_set(line, "test", report.results.test, *job_.model);
  add_norms(line, "layers", job_.model->layers, report.layer_squares);
  add_norms(line, "parameters", job_.model->parameters, report.parameter_squares);
  if (report.rate_cuts > 0) {
    const double scale = job_.policy.schedule().scale(report.step, report.rate_cuts);
    line["rate_scale"] = scale;
    log_info("step {}  validation {} has not improved, so every rate is now {:.3g} times its first",
             report.step, job_.judged_metric(), scale);
  }
  telemetry_.show_calibration(report.results);
  add_line(line);
}

void progress_log::restart(const job_position& start, const std::filesystem::path& earlier,
                           const std::filesystem::path& file) {
  start_ = start;
  last_shown_.reset();
  telemetry_.go_back_to(start, last_step_in(earlier));
  file_.emplace(file).write(replay(earlier, start.step));
}

std::string progress_log::replay(const std::filesystem::path& earlier,
                                 std::uint64_t last_step) const {
  telemetry_.clear_curves();
  std::ifstream lines(earlier);
  std::string kept;
  // A line without its newline was cut off by a kill.
  for (std::string line; std::getline(lines, line) && !lines.eof(); kept += line + "\n") {
    const auto parsed = nlohmann::ordered_json::parse(line, nullptr, false);
    if (!parsed.contains("step") || parsed["step"] > last_step)
      break;
    telemetry_.add_line(parsed);
  }
  return kept;
}

void progress_log::add(const message::progress& report) {
  const double speed = report.totals.rows / std::max(in_seconds(report.interval), 1e-9);
  nlohmann::ordered_json line = {
      {"step", report.step},
      {"epoch", job_.position_at(report.step - 1).epoch + 1},
      {"samples", job_.samples_after(report.step)},
      {"train_seconds", in_seconds(duration(start_.train_nanoseconds) + report.elapsed)},
      {"samples_per_second", speed}};
  put_metrics(metrics_of(job_.model->heads, {report.totals, report.ranked}), line);
  if (!report.group_steps.empty())
    line["group_steps"] = report.group_steps;
  add_line(line);
  print_progress(report, speed);
}

void progress_log::print_progress(const message::progress& report, double speed) {
  if (last_shown_ && report.elapsed - *last_shown_ < shortest_between_lines &&
      report.step < job_.total_steps)
    return;
  // The first step pays for warming up, so it says nothing about the time left.
  std::string left;
  if (report.step - start_.step > 1 && report.step < job_.total_steps) {
    const double remaining = in_seconds(report.elapsed) *
                             static_cast<double>(job_.total_steps - report.step) /
                             static_cast<double>(report.step - start_.step);
    left = fmt::format(
        "  {} left",
        format_duration(std::chrono::seconds(std::lround(std::clamp(remaining, 1.0, 1e9)))));
  }
  last_shown_ = report.elapsed;
  const std::string loss = report.totals.weight > 0
                               ? fmt::format("{:.4f}", report.totals.loss / report.totals.weight)
                               : "-";
  show_progress(fmt::format("step {}/{}  loss {}  {:.0f} samples/s{}", report.step,
                            job_.total_steps, loss, speed, left));
}

}  // namespace troupe::internal
