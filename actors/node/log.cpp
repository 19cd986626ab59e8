#include "actors/node/log.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <memory>
#include <mutex>

namespace troupe::internal {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

std::atomic<bool> progress_shown = false;

/// Writes to standard error, but waits no longer than `patience_ms` for room. A reader that has
/// stalled, such as a pager, must not stall the thread that logs, and with it the job.
bool write_if_room(std::string_view text, int patience_ms) {
  while (!text.empty()) {
    pollfd out{STDERR_FILENO, POLLOUT, 0};
    if (::poll(&out, 1, patience_ms) != 1)
      return false;
    const ssize_t written =
        ::write(STDERR_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (written <= 0)
      return false;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

class impatient_sink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& entry) override {
    spdlog::memory_buf_t line;
    if (dropped_ > 0)
      fmt::format_to(std::back_inserter(line),
                     "({} lines were dropped, since nobody was reading)\n", dropped_);
    formatter_->format(entry, line);
    // An error is a process's last word, so it can afford to wait.
    const int patience_ms = entry.level == spdlog::level::err ? 5000 : dropped_ > 0 ? 0 : 20;
    dropped_ = write_if_room({line.data(), line.size()}, patience_ms) ? 0 : dropped_ + 1;
  }

  void flush_() override {}

  std::size_t dropped_ = 0;
};

spdlog::logger& logger() {
  // Never destroyed: executor threads may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("troupe", std::make_shared<impatient_sink>());
    // Another process may have drawn the live line, so it is always erased.
    made->set_pattern(fmt::format("{}%v", progress_is_live() ? erase_line : ""));
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum to_spdlog(log_level level) {
  if (level == log_level::info)
    return spdlog::level::info;
  return level == log_level::warning ? spdlog::level::warn : spdlog::level::err;
}

/// Text from files and peers must not steer the terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(),
      [](unsigned char letter) { return (letter < ' ' && letter != '\n') || letter == 0x7F; }, '?');
  return result;
}

}  // namespace

bool progress_is_live() {
  static const bool live = ::isatty(STDERR_FILENO) != 0;
  return live;
}

void set_log_level(log_level level) {
  logger().set_level(to_spdlog(level));
}

void write_log(log_level level, std::string_view text) {
  const std::string_view label = level == log_level::warning ? "warning: "
                                 : level == log_level::error ? "error: "
                                                             : "";
  progress_shown = false;
  logger().log(to_spdlog(level), "{}{}", label, printable(text));
}

void show_progress(std::string_view text) {
  if (!progress_is_live() || !logger().should_log(spdlog::level::info)) {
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
