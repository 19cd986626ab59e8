#include "actors/api/progress_log.hpp"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "actors/node/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr duration shortest_between_lines = std::chrono::milliseconds(500);

double seconds(duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

void progress_log::restart(const cut& start, const std::filesystem::path& earlier,
                           const std::filesystem::path& file) {
  start_ = start;
  last_shown_.reset();
  std::ifstream lines(earlier);
  std::string kept;
  // A line without its newline was cut off by a kill.
  for (std::string line; std::getline(lines, line) && !lines.eof(); kept += line + "\n") {
    const auto report = nlohmann::json::parse(line, nullptr, false);
    if (!report.contains("step") || report["step"] > start.step)
      break;
  }
  file_.emplace(file).write(kept);
}

void progress_log::report(const message::progress& news) {
  const std::string loss =
      news.totals.weight > 0 ? fmt::format("{:.4f}", news.totals.loss / news.totals.weight) : "-";
  const double speed = news.totals.rows / std::max(seconds(news.interval), 1e-9);
  nlohmann::ordered_json line = {
      {"step", news.step},
      {"epoch", job_.cut_at(news.step - 1).epoch + 1},
      {"samples", job_.samples_after(news.step)},
      {"train_seconds", seconds(duration(start_.train_nanoseconds) + news.elapsed)},
      {"samples_per_second", speed}};
  for (const auto& [name, value] : job_.model->loss->metrics(news.totals, std::nullopt))
    line[name] = value;
  file_->write(line.dump() + "\n");

  if (last_shown_ && news.elapsed - *last_shown_ < shortest_between_lines &&
      news.step < job_.total_steps)
    return;
  // The first step pays for warming up, so it says nothing about the time left.
  std::string left;
  if (news.step - start_.step > 1 && news.step < job_.total_steps) {
    const double remaining = seconds(news.elapsed) *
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
