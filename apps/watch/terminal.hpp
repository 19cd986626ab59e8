#pragma once

#include <chrono>
#include <csignal>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

/// ncurses's `SCREEN`.
struct screen;

namespace troupe::internal {

struct terminal_size {
  std::size_t rows = 0;
  std::size_t columns = 0;
};

/// In cells. None if standard output is no terminal.
std::optional<std::size_t> terminal_width();

struct terminal_event {
  enum class kind { none, redraw, up, down, page_up, page_down, top, bottom, quit };

  kind what = kind::none;
  /// The signal that asks to quit, or 0 if a key did.
  int signal = 0;
};

/// Has the whole terminal and its keys while it lives, but gives them back for as long as Ctrl-Z
/// suspends the process. It blocks signals, so make it before any thread.
class full_screen {
 public:
  /// Throws if ncurses has no description of the terminal.
  full_screen();
  full_screen(const full_screen&) = delete;
  full_screen& operator=(const full_screen&) = delete;
  ~full_screen();

  /// Whether standard output is a terminal that has a type, and another than `dumb`.
  static bool is_possible();

  terminal_size size() const;

  /// The lines must be plain, and fit. `footer` stands in the last row.
  void draw(const std::vector<std::string>& lines, const std::string& footer);

  terminal_event next_event(std::chrono::milliseconds timeout);

 private:
  terminal_event take_key() const;

  ::screen* screen_ = nullptr;
  /// Standard input may be a file or a pipe that is meant for another program.
  bool reads_keys_ = false;
  sigset_t mask_before_{};
};

}  // namespace troupe::internal
