#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

struct terminal_size {
  std::size_t rows = 24;
  std::size_t columns = 80;
};

/// None if standard output is no terminal.
std::optional<terminal_size> size_of_terminal();

struct terminal_event {
  enum class kind { none, redraw, up, down, page_up, page_down, top, bottom, quit };

  kind what = kind::none;
  /// The signal that asks to quit, or 0 if a key did.
  int signal = 0;
};

/// Has the terminal's other screen and its keys while it lives, but gives them back for as long as
/// Ctrl-Z suspends the process. It blocks signals, so make it before any thread.
class full_screen {
 public:
  full_screen();
  full_screen(const full_screen&) = delete;
  full_screen& operator=(const full_screen&) = delete;
  ~full_screen();

  static bool is_possible();

  /// The lines must be plain, and fit. `footer` stands in the last row.
  static void draw(const std::vector<std::string>& lines, const std::string& footer,
                   terminal_size size);

  terminal_event next_event(std::chrono::milliseconds patience);

 private:
  void enter();
  void leave();
  terminal_event take_signal();
  terminal_event take_key();

  sigset_t mask_before_{};
  file_descriptor signals_;
  /// None if standard input is no terminal.
  std::optional<termios> modes_before_;
  std::string typed_;
};

}  // namespace troupe::internal
