#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "messages/actor_address.hpp"

namespace troupe::internal {

enum class log_level { debug, info, warning, error };

/// These environment variables set how a process logs, from its first line on.
inline constexpr const char* log_level_variable = "TROUPE_LOG_LEVEL";
inline constexpr const char* log_format_variable = "TROUPE_LOG_FORMAT";

/// Reads the variables anew, and throws `bad_input` if one is wrong. A program that does not call
/// it gets a warning instead.
void read_log_variables();

/// Writes a line to standard error, above the progress line if there is one. It drops the line
/// rather than wait long for a reader.
void write_log(log_level level, std::string_view text);

/// Says for whom this thread logs, while it lives. It is cheap enough for every message.
class log_origin {
 public:
  /// `host` must outlive it.
  log_origin(const std::string& host, actor_address who)
      : node(host), actor(who), outer_(std::exchange(innermost, this)) {}
  log_origin(const log_origin&) = delete;
  log_origin& operator=(const log_origin&) = delete;
  ~log_origin() { innermost = outer_; }

  /// Null outside actors and their work.
  static const log_origin* current() { return innermost; }

  const std::string& node;
  const actor_address actor;

 private:
  static inline thread_local const log_origin* innermost = nullptr;
  const log_origin* outer_;
};

/// Drops lines below `level`.
void set_log_level(log_level level);

bool is_logged(log_level level);

/// For a process that is one node: names it in the lines that no actor writes. Call it before the
/// node's threads start.
void set_log_node(std::string name);

/// In text form on a terminal, redraws the one live line. Elsewhere, prints a line.
void show_progress(std::string_view text);

/// Leaves the live line standing, and moves below it.
void end_progress();

template <class... Arguments>
void log_debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (is_logged(log_level::debug))
    write_log(log_level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void log_info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(log_level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void log_warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(log_level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace troupe::internal
