#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/watch/job_watcher.hpp"
#include "apps/watch/status_text.hpp"
#include "apps/watch/terminal.hpp"
#include "apps/watch/text_layout.hpp"
#include "config/plain_text.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto poll_interval = 1s;

class live_view {
 public:
  live_view(job_watcher& watcher, job_status first, const std::string& target)
      : watcher_(watcher), seen_(std::move(first)), target_(plain_text(target)) {}

  /// Returns the exit status if the user quits, and nothing if the job ends.
  std::optional<int> show() {
    full_screen screen;
    draw(screen);
    for (auto due = steady_clock::now() + poll_interval;;) {
      const terminal_event event = screen.next_event(50ms);
      if (event.what == terminal_event::kind::quit)
        return event.signal == 0 ? 0 : stopped_by_signal + event.signal;
      if (event.what != terminal_event::kind::none)
        draw(screen, event.what);
      // Polling a frozen node takes a second, and keys must not wait for it.
      if (!next_.valid() && steady_clock::now() >= due) {
        due = steady_clock::now() + poll_interval;
        next_ = std::async(std::launch::async, [this] { return watcher_.poll(); });
      }
      if (next_.valid() && next_.wait_for(0s) == std::future_status::ready) {
        seen_ = next_.get();
        if (watcher_.is_done(seen_))
          return std::nullopt;
        draw(screen);
      }
    }
  }

  const job_status& seen() const { return seen_; }

 private:
  void scroll(terminal_event::kind key, std::size_t page, std::size_t count) {
    using kind = terminal_event::kind;
    const auto by = [key, page, count](kind line, kind screenful, kind all) -> std::size_t {
      return key == line ? 1 : key == screenful ? page : key == all ? count : 0;
    };
    first_line_ += by(kind::down, kind::page_down, kind::bottom);
    first_line_ -= std::min(first_line_, by(kind::up, kind::page_up, kind::top));
    first_line_ = std::min(first_line_, count - std::min(count, page));
  }

  void draw(full_screen& screen, terminal_event::kind key = terminal_event::kind::none) {
    const terminal_size size = screen.size();
    const std::vector<std::string> lines = status_lines(seen_, size.columns);
    const std::size_t page = size.rows - 1;
    scroll(key, page, lines.size());
    const std::size_t end = std::min(lines.size(), first_line_ + page);
    std::vector<std::string> shown;
    for (std::size_t line = first_line_; line < end; ++line)
      shown.emplace_back(clip_to(lines[line], size.columns));
    const std::string footer = fmt::format(" q quits, arrows scroll | lines {}-{} of {} | {} ",
                                           first_line_ + 1, end, lines.size(), target_);
    screen.draw(shown, std::string(clip_to(footer, size.columns)));
  }

  job_watcher& watcher_;
  job_status seen_;
  const std::string target_;
  std::size_t first_line_ = 0;
  std::future<job_status> next_;
};

int follow_job(const watch_arguments& arguments) {
  job_watcher watcher(arguments.target, true);
  auto polled = steady_clock::now();
  job_status seen = watcher.poll();
  if (!watcher.is_done(seen) && full_screen::is_possible()) {
    live_view view(watcher, seen, arguments.target);
    if (const auto status = view.show())
      return *status;
    print_status(view.seen());
    return view.seen().exit_status();
  }
  for (;;) {
    print_status(seen);
    if (watcher.is_done(seen) || std::fflush(stdout) != 0)
      return seen.exit_status();
    std::this_thread::sleep_until(polled + poll_interval);
    polled = steady_clock::now();
    seen = watcher.poll();
    fmt::print("\n{:=<80}\n", "");
  }
}

void declare_top(command_parser& parser) {
  parser.runs(follow_job).declare(parser);
}

}  // namespace

command_type top_command() {
  return {"top", "Show a job's status live, until it ends", declare_top};
}

}  // namespace troupe::internal
