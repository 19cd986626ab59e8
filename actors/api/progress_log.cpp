#include "actors/api/progress_log.hpp"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "actors/node/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr duration shortest_between_lines = std::chrono::milliseconds(500);

named_metrics numbers_in(const nlohmann::ordered_json& object,
                         std::initializer_list<std::string_view> except) {
  named_metrics numbers;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number() && std::ranges::count(except, name) == 0)
      numbers.emplace_back(name, value.get<double>());
  }
  return numbers;
}

/// Takes a line of `metrics.jsonl`, so that a resumed run's curves are those of an unbroken one.
void put_on_board(telemetry_board* board, const nlohmann::ordered_json& line) {
  if (board == nullptr || !line["step"].is_number_unsigned())
    return;
  const auto step = line["step"].get<std::uint64_t>();
  for (const char* set : {"validation", "test"}) {
    if (!line.contains(set))
      continue;
    const named_metrics metrics = numbers_in(line[set], {"rows"});
    board->plot(set, {step, metrics});
    board->change_job([&](job_view& job) { job.metrics[set] = metrics; });
  }
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number() ? line[key].get<double>() : 0;
  };
  if (number("epoch") < 1)
    return;
  board->plot("train", {step, numbers_in(line, {"step", "epoch", "samples"})});
  board->change_job([&](job_view& job) {
    job.step = step;
    job.epoch = static_cast<std::uint64_t>(number("epoch"));
    job.samples = static_cast<std::uint64_t>(number("samples"));
    job.train_seconds = number("train_seconds");
    job.metrics["train"] =
        numbers_in(line, {"step", "epoch", "samples", "train_seconds", "samples_per_second"});
  });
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

void progress_log::note(const message::measured& news) {
  nlohmann::ordered_json line = {{"step", news.step}};
  add_set(line, "validation", news.results.validation, *job_.model);
  add_set(line, "test", news.results.test, *job_.model);
  add_norms(line, "layers", job_.model->layers, news.layer_squares);
  add_norms(line, "parameters", job_.model->parameters, news.parameter_squares);
  file_->write(line.dump() + "\n");
  put_on_board(board_, line);
}

void progress_log::restart(const cut& start, const std::filesystem::path& earlier,
                           const std::filesystem::path& file) {
  start_ = start;
  last_shown_.reset();
  file_.emplace(file).write(replay(earlier, start.step));
}

std::string progress_log::replay(const std::filesystem::path& earlier,
                                 std::uint64_t last_step) const {
  if (board_ != nullptr)
    board_->clear_curves();
  std::ifstream lines(earlier);
  std::string kept;
  // A line without its newline was cut off by a kill.
  for (std::string line; std::getline(lines, line) && !lines.eof(); kept += line + "\n") {
    const auto report = nlohmann::ordered_json::parse(line, nullptr, false);
    if (!report.contains("step") || report["step"] > last_step)
      break;
    put_on_board(board_, report);
  }
  return kept;
}

void progress_log::report(const message::progress& news) {
  const std::string loss =
      news.totals.weight > 0 ? fmt::format("{:.4f}", news.totals.loss / news.totals.weight) : "-";
  const double speed = news.totals.rows / std::max(in_seconds(news.interval), 1e-9);
  nlohmann::ordered_json line = {
      {"step", news.step},
      {"epoch", job_.cut_at(news.step - 1).epoch + 1},
      {"samples", job_.samples_after(news.step)},
      {"train_seconds", in_seconds(duration(start_.train_nanoseconds) + news.elapsed)},
      {"samples_per_second", speed}};
  for (const auto& [name, value] : job_.model->loss->metrics(news.totals, std::nullopt))
    line[name] = value;
  if (!news.group_steps.empty())
    line["group_steps"] = news.group_steps;
  file_->write(line.dump() + "\n");
  put_on_board(board_, line);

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
