#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace troupe::internal {

enum class log_level { info, warning, error };

/// Writes a line to standard error, above the progress line if there is one. It drops the line
/// rather than wait long for a reader.
void write_log(log_level level, std::string_view text);

/// Drops lines below `level`.
void set_log_level(log_level level);

/// On a terminal, redraws the one live line. Elsewhere, prints a line.
void show_progress(std::string_view text);

/// Leaves the live line standing, and moves below it.
void end_progress();

bool progress_is_live();

template <class... Arguments>
void log_info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(log_level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void log_warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(log_level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace troupe::internal
