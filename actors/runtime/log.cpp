#include "actors/runtime/log.hpp"

#include <fmt/chrono.h>
#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>

#include "config/error.hpp"
#include "config/names.hpp"
#include "config/plain_text.hpp"
#include "messages/routing.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

constexpr std::array<std::string_view, 4> log_level_names{"debug", "info", "warning", "error"};
constexpr std::array<std::string_view, 2> log_format_names{"text", "json"};

std::atomic<bool> progress_shown = false;
std::atomic<log_level> least_logged = log_level::info;
std::atomic<bool> logs_json = false;
std::atomic<bool> log_variables_read = false;

/// Never destroyed, like the logger.
std::string& node_of_process() {
  static auto* const name = new std::string;
  return *name;
}

bool progress_is_live() {
  static const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
  return on_terminal && !logs_json;
}

/// The line names the node too, which identifies an actor that has no number.
std::string name_in_log(actor_address actor) {
  const std::string_view name = role_names.at(static_cast<std::size_t>(actor.kind));
  return is_numbered(actor.kind) ? fmt::format("{} {}", name, actor.index) : std::string(name);
}

std::string log_time() {
  const auto now = std::chrono::system_clock::now();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(now)),
                     now.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
}

/// Scripts look at how a line begins, so the origin is at its end.
std::string compose_log_line(log_level level, std::string_view text, const log_origin* origin) {
  const std::string_view level_name = log_level_names.at(static_cast<std::size_t>(level));
  const std::string& host = origin != nullptr ? origin->node : node_of_process();
  const std::string actor = origin != nullptr ? name_in_log(origin->actor) : "";
  if (logs_json) {
    using entry = nlohmann::ordered_json;
    return entry{{"time", log_time()},
                 {"level", level_name},
                 {"node", host.empty() ? entry() : entry(host)},
                 {"actor", actor.empty() ? entry() : entry(actor)},
                 {"message", text}}
        .dump(-1, ' ', true, entry::error_handler_t::replace);
  }
  std::string line =
      level == log_level::info ? std::string(text) : fmt::format("{}: {}", level_name, text);
  if (level != log_level::error && !(host.empty() && actor.empty()))
    line += fmt::format("  [{}{}{}]", host, host.empty() || actor.empty() ? "" : " ", actor);
  // Another process may have drawn the live line, so it is always erased.
  return fmt::format("{}{}", progress_is_live() ? erase_line : "", plain_text(line, true));
}

/// Writes to standard error, but waits no longer than `timeout_ms` for room. A reader that has
/// stalled, such as a pager, must not stall the thread that logs, and with it the job.
bool write_if_room(std::string_view text, int timeout_ms) {
  while (!text.empty()) {
    pollfd out{STDERR_FILENO, POLLOUT, 0};
    if (::poll(&out, 1, timeout_ms) != 1)
      return false;
    const ssize_t written =
        ::write(STDERR_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (written <= 0)
      return false;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

class dropping_sink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& entry) override {
    spdlog::memory_buf_t line;
    if (dropped_ > 0) {
      const auto note = fmt::format("({} lines were dropped, since nobody was reading)", dropped_);
      fmt::format_to(std::back_inserter(line), "{}\n",
                     compose_log_line(log_level::info, note, nullptr));
    }
    formatter_->format(entry, line);
    // An error is the last line that a process writes, so it can afford to wait.
    const int timeout_ms = entry.level == spdlog::level::err ? 5000 : dropped_ > 0 ? 0 : 20;
    dropped_ = write_if_room({line.data(), line.size()}, timeout_ms) ? 0 : dropped_ + 1;
  }

  void flush_() override {}

  std::size_t dropped_ = 0;
};

spdlog::logger& logger() {
  // Never destroyed: executor threads may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("troupe", std::make_shared<dropping_sink>());
    made->set_pattern("%v");
    return made;
  }();
  return *instance;
}

/// The place of the variable's value among `names`. An empty variable counts as unset.
std::optional<std::size_t> log_choice(const char* variable,
                                      std::span<const std::string_view> names) {
  const char* const given = std::getenv(variable);
  if (given == nullptr || *given == '\0')
    return std::nullopt;
  const auto found = std::find(names.begin(), names.end(), lower_case(given));
  if (found == names.end())
    throw bad_input("{}: \"{}\" is not known; {}", variable, excerpt(given),
                    suggest_name(given, names));
  return found - names.begin();
}

void read_log_variables_once() {
  [[maybe_unused]] static const bool done = [] {
    try {
      if (!log_variables_read)
        read_log_variables();
    } catch (const error& cause) {
      logger().info("{}", compose_log_line(log_level::warning, cause.what(), nullptr));
    }
    return true;
  }();
}

}  // namespace

void read_log_variables() {
  log_variables_read = true;
  // The form comes first, since an error about the level is written in it.
  if (const auto form = log_choice(log_format_variable, log_format_names))
    logs_json = log_format_names.at(*form) == "json";
  if (const auto level = log_choice(log_level_variable, log_level_names))
    least_logged = static_cast<log_level>(*level);
}

void set_log_level(log_level level) {
  read_log_variables_once();
  least_logged = level;
}

bool is_logged(log_level level) {
  read_log_variables_once();
  return level >= least_logged.load();
}

void set_log_node(std::string name) {
  node_of_process() = std::move(name);
}

void write_log(log_level level, std::string_view text) {
  if (!is_logged(level))
    return;
  progress_shown = false;
  logger().log(level == log_level::error ? spdlog::level::err : spdlog::level::info, "{}",
               compose_log_line(level, text, log_origin::current()));
}

void show_progress(std::string_view text) {
  if (!is_logged(log_level::info) || !progress_is_live()) {
    write_log(log_level::info, text);
    return;
  }
  // A line that wrapped could not be redrawn.
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    text = text.substr(0, size.ws_col - 1U);
  if (write_if_room(fmt::format("{}{}", erase_line, text), 0))
    progress_shown = true;
}

void end_progress() {
  if (progress_shown.exchange(false))
    write_if_room("\n", 0);
}

}  // namespace troupe::internal
