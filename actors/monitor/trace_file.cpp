#include "actors/monitor/trace_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "actors/monitor/view.hpp"
#include "actors/runtime/log.hpp"
#include "config/json_text.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

// An event is a line, and all but this first begin with their comma.
constexpr std::string_view trace_opening =
    R"([{"ph":"M","name":"process_sort_index","pid":1,"args":{"sort_index":0}})";
constexpr std::string_view trace_closing = "\n]\n";

double in_microseconds(duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

void check_trace(const std::filesystem::path& file) {
  std::error_code absent;
  const auto status = std::filesystem::status(file, absent);
  if (exists(status) && !is_regular_file(status))
    throw bad_input("telemetry.trace: {} is not a regular file", file.string());
  if (std::string first(trace_opening.size(), '\0');
      std::ifstream(file).read(first.data(), std::ssize(first)).gcount() > 0 &&
      first != trace_opening)
    throw bad_input("telemetry.trace: {} holds something else than a trace; name another file",
                    file.string());
  if (::access((exists(status) ? file : absolute(file).parent_path() / ".").c_str(), W_OK) != 0)
    throw bad_input("telemetry.trace: cannot write {}: {}", file.string(), std::strerror(errno));
}

void begin_trace(const std::filesystem::path& file) {
  check_trace(file);
  errno = 0;
  if (!(std::ofstream(file) << trace_opening << trace_closing << std::flush))
    throw bad_input("telemetry.trace: cannot write {}: {}", file.string(), std::strerror(errno));
}

/// An earlier Tracker of this run may have been killed in the middle of a line.
void trace_file::open() {
  file_ = file_descriptor(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
  const off_t size = file_.is_open() ? ::lseek(file_.number(), 0, SEEK_END) : -1;
  std::string tail(static_cast<std::size_t>(std::clamp<off_t>(size, 0, 65'536)), '\0');
  const off_t tail_start = size - std::ssize(tail);
  if (size < 0 || ::pread(file_.number(), tail.data(), tail.size(), tail_start) != std::ssize(tail))
    throw failure("{}", std::strerror(errno));
  const std::size_t last_whole = tail.rfind("}\n");
  if (last_whole == std::string::npos)
    throw failure("it has been changed from outside");
  end_ = static_cast<std::uint64_t>(tail_start) + last_whole + 1;
  if (::ftruncate(file_.number(), static_cast<off_t>(end_)) != 0)
    throw failure("{}", std::strerror(errno));
  write({});
}

void trace_file::write(const std::string& events) {
  const std::string text = events + std::string(trace_closing);
  errno = ENOSPC;  // That is why a write would fall short.
  if (::pwrite(file_.number(), text.data(), text.size(), static_cast<off_t>(end_)) ==
      std::ssize(text)) {
    end_ += events.size();
    return;
  }
  const std::string cause = std::strerror(errno);
  if (!events.empty() && ::ftruncate(file_.number(), static_cast<off_t>(end_)) == 0)
    write({});
  throw failure("{}", cause);
}

/// A pure function of actor and track, so that a restarted Tracker keeps to the same rows.
std::uint32_t trace_file::thread_for(node_index node, const std::string& node_name,
                                     const trace_span& span, std::string& events) {
  constexpr std::uint32_t tracks = 1000;
  constexpr std::uint32_t indices = 100'000;
  const std::uint32_t thread =
      ((static_cast<std::uint32_t>(span.actor.kind) + 1) * indices + span.actor.index % indices) *
          tracks +
      span.track % tracks;
  const auto name = [&](std::string_view what, const std::string& text) {
    events += fmt::format(R"({}{{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})",
                          "\n,", what, node + 1, thread, to_text(text));
  };
  if (named_nodes_.insert(node).second)
    name("process_name", node < node_names_.size() ? node_names_[node] : node_name);
  if (named_threads_.emplace(node, thread).second)
    name("thread_name", name_of(span.actor) + (span.track == 0 ? "" : " work"));
  return thread;
}

bool trace_file::add(node_index node, const std::vector<trace_span>& spans,
                     const std::string& name) {
  if (ended_)
    return false;
  std::string events;
  for (const trace_span& span : spans) {
    if (static_cast<std::size_t>(span.actor.kind) >= role_names.size())
      continue;
    const std::uint32_t thread = thread_for(node, name, span, events);
    fmt::format_to(std::back_inserter(events),
                   R"({}{{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})", "\n,",
                   to_text(span.name), node + 1, thread, in_microseconds(span.start),
                   in_microseconds(span.length));
  }
  try {
    if (!file_.is_open())
      open();
    if (end_ + events.size() > limit_)
      throw failure("it has reached {}", format_size(limit_));
    write(events);
  } catch (const error& cause) {
    ended_ = true;
    log_warning("the trace in {} ends here: {}", path_.string(), cause.what());
  }
  return !ended_;
}

}  // namespace troupe::internal
