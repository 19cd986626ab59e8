#include "actors/node/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <memory>

namespace troupe::internal {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

std::atomic<bool> progress_shown = false;

spdlog::logger& logger() {
  // Never destroyed: executor threads may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("troupe", std::make_shared<spdlog::sinks::stderr_sink_mt>());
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
  std::fputs(fmt::format("{}{}", erase_line, text).c_str(), stderr);
  progress_shown = true;
}

void end_progress() {
  if (progress_shown.exchange(false))
    std::fputc('\n', stderr);
}

}  // namespace troupe::internal
