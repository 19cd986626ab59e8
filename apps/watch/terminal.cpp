#include "apps/watch/terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

using event_kind = terminal_event::kind;

// The other screen, no cursor, and no wrapping: a character may be wider than we think.
constexpr std::string_view enter_screen = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view leave_screen = "\033[?7h\033[?25h\033[?1049l";

// clang-format off
constexpr auto key_bindings = std::to_array<std::pair<std::string_view, event_kind>>({
  {"q", event_kind::quit}, {"Q", event_kind::quit}, {"\f", event_kind::redraw},
  {"k", event_kind::up}, {"\033[A", event_kind::up}, {"\033OA", event_kind::up},
  {"j", event_kind::down}, {"\033[B", event_kind::down}, {"\033OB", event_kind::down},
  {"b", event_kind::page_up}, {"\033[5~", event_kind::page_up},
  {" ", event_kind::page_down}, {"\033[6~", event_kind::page_down},
  {"g", event_kind::top}, {"\033[H", event_kind::top}, {"\033OH", event_kind::top},
  {"\033[1~", event_kind::top},
  {"G", event_kind::bottom}, {"\033[F", event_kind::bottom}, {"\033OF", event_kind::bottom},
  {"\033[4~", event_kind::bottom},
});
// clang-format on

/// A terminal that has gone also sends SIGHUP, so a failure needs no report here.
void send_to_terminal(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

sigset_t signal_set(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers)
    sigaddset(&set, number);
  return set;
}

}  // namespace

std::optional<terminal_size> size_of_terminal() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
    return std::nullopt;
  // A serial line, or a new pseudo-terminal, has no size.
  return size.ws_row > 0 && size.ws_col > 0 ? terminal_size{size.ws_row, size.ws_col}
                                            : terminal_size{};
}

bool full_screen::is_possible() {
  const char* const type = std::getenv("TERM");
  return size_of_terminal() && (type == nullptr || std::string_view(type) != "dumb");
}

full_screen::full_screen() {
  const sigset_t handled =
      signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH});
  signals_ = file_descriptor(::signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_.is_open())
    throw failure("cannot watch for signals: {}; use troupe status", std::strerror(errno));
  // In the background, this stops the process until the terminal is its own to read and change.
  ::tcdrain(STDIN_FILENO);
  ::pthread_sigmask(SIG_BLOCK, &handled, &mask_before_);
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0)
    modes_before_ = modes;
  enter();
}

full_screen::~full_screen() {
  leave();
  ::pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

void full_screen::enter() {
  if (modes_before_) {
    termios modes = *modes_before_;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  send_to_terminal(enter_screen);
}

void full_screen::leave() {
  send_to_terminal(leave_screen);
  if (modes_before_)
    ::tcsetattr(STDIN_FILENO, TCSANOW, &*modes_before_);
}

void full_screen::draw(const std::vector<std::string>& lines, const std::string& footer,
                       terminal_size size) {
  // Erasing after a line that fills the row would take its last character too.
  std::string frame = "\033[H";
  for (std::size_t row = 0; row + 1 < size.rows; ++row)
    frame += fmt::format("\033[K{}\r\n", row < lines.size() ? lines[row] : "");
  send_to_terminal(fmt::format("{}\033[K\033[7m{}\033[m", frame, footer));
}

terminal_event full_screen::next_event(std::chrono::milliseconds patience) {
  if (!typed_.empty())
    return take_key();
  std::array<pollfd, 2> sources{
      {{signals_.number(), POLLIN, 0}, {modes_before_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  if (::poll(sources.data(), sources.size(), static_cast<int>(patience.count())) <= 0)
    return {};
  if (sources[0].revents != 0)
    return take_signal();
  std::array<char, 256> bytes{};
  const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
  if (count <= 0)
    return {event_kind::quit, SIGHUP};
  typed_.assign(bytes.data(), static_cast<std::size_t>(count));
  return take_key();
}

terminal_event full_screen::take_signal() {
  signalfd_siginfo news{};
  if (::read(signals_.number(), &news, sizeof news) != sizeof news)
    return {};
  const int number = static_cast<int>(news.ssi_signo);
  if (number == SIGTSTP) {
    leave();
    const sigset_t stop = signal_set({SIGTSTP});
    ::raise(SIGTSTP);
    ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    enter();
  } else if (number != SIGCONT && number != SIGWINCH) {
    return {event_kind::quit, number};
  }
  return {event_kind::redraw};
}

terminal_event full_screen::take_key() {
  for (const auto& [keys, meaning] : key_bindings) {
    if (typed_.starts_with(keys)) {
      typed_.erase(0, keys.size());
      return {meaning};
    }
  }
  // The letter that ends another key's sequence must not pass for a key, as the Q of F2 would.
  const bool is_sequence = typed_.starts_with("\033[") || typed_.starts_with("\033O");
  const std::size_t last = is_sequence ? typed_.find_first_not_of("0123456789;", 2) : 0;
  typed_.erase(0, std::min(last, typed_.size() - 1) + 1);
  return {};
}

}  // namespace troupe::internal
