#include "apps/watch/terminal.hpp"

// Its macros have such names as `move` and `erase`.
#define NCURSES_NOMACROS
#include <curses.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

using event_kind = terminal_event::kind;

// clang-format off
constexpr auto key_bindings = std::to_array<std::pair<int, event_kind>>({
  {'q', event_kind::quit},      {'Q', event_kind::quit},
  {'k', event_kind::up},        {KEY_UP, event_kind::up},
  {'j', event_kind::down},      {KEY_DOWN, event_kind::down},
  {'b', event_kind::page_up},   {KEY_PPAGE, event_kind::page_up},
  {' ', event_kind::page_down}, {KEY_NPAGE, event_kind::page_down},
  {'g', event_kind::top},       {KEY_HOME, event_kind::top},
  {'G', event_kind::bottom},    {KEY_END, event_kind::bottom},
  {'\f', event_kind::redraw},   {KEY_RESIZE, event_kind::redraw},
});
// clang-format on

/// How long the rest of a key's sequence may take to follow its first byte.
constexpr int escape_delay_ms = 50;

/// These stay blocked and are asked for, since the handlers of ncurses would exit with status 1.
sigset_t quit_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
    sigaddset(&set, number);
  return set;
}

std::string_view terminal_type() {
  const char* const type = std::getenv("TERM");
  return type == nullptr ? "" : type;
}

}  // namespace

std::optional<std::size_t> terminal_width() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
    return std::nullopt;
  // A serial line, or a new pseudo-terminal, has no size.
  return size.ws_col > 0 ? size.ws_col : 80;
}

bool full_screen::is_possible() {
  return terminal_width() && !terminal_type().empty() && terminal_type() != "dumb";
}

full_screen::full_screen() : reads_keys_(::isatty(STDIN_FILENO) != 0) {
  // In the background, this stops the process until the terminal is its own. Otherwise ncurses
  // would note the modes of the shell's prompt, and restore those.
  ::tcdrain(STDOUT_FILENO);
  // Text is UTF-8 whatever the user's locale, as it is from every other command.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // ncurses would keep to this size for good. With `use_env(false)`, it ignores a resize too.
  ::unsetenv("LINES");
  ::unsetenv("COLUMNS");
  sigset_t blocked = quit_signals();
  // The handlers of ncurses for these two may run only on this thread, and only while it waits.
  sigaddset(&blocked, SIGTSTP);
  sigaddset(&blocked, SIGWINCH);
  ::pthread_sigmask(SIG_BLOCK, &blocked, &mask_before_);
  screen_ = ::newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr) {
    ::pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
    throw failure(
        "this machine has no description of the terminal type \"{}\"; set TERM to a type that it "
        "has, as in TERM=xterm troupe top, or use troupe status",
        excerpt(terminal_type()));
  }
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(escape_delay_ms);
  // Otherwise a frame is put off for as long as standard input is readable.
  ::typeahead(-1);
}

full_screen::~full_screen() {
  ::endwin();
  ::delscreen(screen_);
  // ncurses leaves its handlers in place.
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGWINCH})
    std::signal(number, SIG_DFL);
  ::pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

terminal_size full_screen::size() const {
  return {static_cast<std::size_t>(LINES), static_cast<std::size_t>(COLS)};
}

void full_screen::draw(const std::vector<std::string>& lines, const std::string& footer) {
  const auto put = [](int row, const std::string& text) {
    ::move(row, 0);
    ::clrtoeol();
    ::addstr(text.c_str());
  };
  ::erase();
  int row = 0;
  for (const std::string& line : lines)
    put(row++, line);
  ::attron(A_REVERSE);
  put(LINES - 1, footer);
  ::attroff(A_REVERSE);
  ::refresh();
}

terminal_event full_screen::next_event(std::chrono::milliseconds timeout) {
  const sigset_t quits = quit_signals();
  const timespec no_wait{};
  if (const int number = ::sigtimedwait(&quits, nullptr, &no_wait); number > 0)
    return {event_kind::quit, number};
  // ncurses may hold keys that it has read already.
  if (const terminal_event key = take_key(); key.what != event_kind::none)
    return key;
  pollfd keys{reads_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
  const timespec longest{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  if (::ppoll(&keys, 1, &longest, &quits) < 0) {
    // The process was suspended or the terminal resized, and this has ncurses take the new size.
    ::doupdate();
    return {event_kind::redraw};
  }
  if ((keys.revents & (POLLHUP | POLLERR)) != 0)
    return {event_kind::quit, SIGHUP};
  return take_key();
}

terminal_event full_screen::take_key() const {
  const int key = reads_keys_ ? ::getch() : ERR;
  // The letter that ends an unknown key's sequence must not pass for a key, as the Q of F2 would.
  if (key == '\033')
    ::flushinp();
  if (key == '\f')
    ::clearok(curscr, true);
  for (const auto& [bound, meaning] : key_bindings) {
    if (key == bound)
      return {meaning};
  }
  return {};
}

}  // namespace troupe::internal
