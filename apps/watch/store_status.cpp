#include "apps/watch/store_status.hpp"

#include <algorithm>
#include <thread>

#include "actors/monitor/run_tag.hpp"
#include "config/units.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/run_label.hpp"

namespace troupe::internal {
namespace {

/// The user is told at once that the store is away, which the job itself waits out.
constexpr auto watching_patience = std::chrono::seconds(2);

constexpr auto longest_wait_for_renewal = std::chrono::seconds(20);

/// Any node that remains takes a released lease well within this time.
constexpr auto longest_handover = std::chrono::seconds(4);

}  // namespace

store_watcher::store_watcher(const std::string& location, bool follows)
    : run_(run_place(std::filesystem::path(location))
               .with({.retry_for = watching_patience, .silence = 2 * watching_patience})),
      follows_(follows),
      statuses_{run_.path()} {}

job_status store_watcher::poll() {
  try {
    return read();
  } catch (const store_away& away) {
    // Nobody could have renewed the lease meanwhile.
    record_.version.clear();
    return without_store(away.what());
  }
}

job_status store_watcher::read() {
  read_record();
  const auto label = read_run_label(run_);
  if (!label && lease().term == 0)
    throw bad_input(
        "{} holds no run; give the --out of troupe run, or a node's URL. A job that is starting "
        "writes there once it has scanned its data",
        run_.string());
  statuses_.tag = label ? run_tag(label->id) : "";
  if (!has_ended()) {
    list_nodes();
    if (const auto seen = ask_listed_nodes())
      return *seen;
    await_renewal();
  }
  return from_record();
}

void store_watcher::read_record() {
  seen_record seen = read_run_record(run_);
  if (seen.version != record_.version) {
    was_renewed_ = !record_.version.empty();
    unchanged_since_ = clock::now();
  }
  record_ = std::move(seen);
}

void store_watcher::list_nodes() {
  const auto file = run_.objects().read(run_files::nodes);
  const loose::value listed = loose::parse(file ? file->bytes : "");
  // A new Tracker holds the lease before it has listed anyone.
  listed_ = loose::value::array();
  listed_.push_back(
      {{"name", lease().holder}, {"address", lease().address}, {"telemetry", lease().telemetry}});
  for (const loose::value& node : listed) {
    if (loose::text(node, "name") != lease().holder)
      listed_.push_back(node);
  }
}

std::optional<job_status> store_watcher::ask_listed_nodes() {
  nodes_.clear();
  if (statuses_.tag.empty())
    return std::nullopt;
  for (const loose::value& node : listed_)
    nodes_.push_back({loose::text(node, "name"), loose::text(node, "telemetry")});
  ask_nodes(nodes_, statuses_.tag, std::chrono::seconds(1));
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const std::string machine = machine_of(listed_[index]);
    if (is_missing_on_loopback(nodes_[index]) && !machine.empty())
      nodes_[index].reason = served_only_on(machine);
  }
  // Only the record tells the job's end from that of one Tracker.
  const auto seen = join_answers(nodes_);
  return seen && !seen->is_over() ? seen : std::nullopt;
}

void store_watcher::await_renewal() {
  const auto deadline =
      clock::now() + (follows_ ? std::chrono::seconds(1) : longest_wait_for_renewal);
  const auto is_settled = [this] {
    return has_ended() || has_lapsed() || (was_renewed_ && !lease().is_released);
  };
  while (!is_settled() && clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    read_record();
  }
}

bool store_watcher::has_lapsed() const {
  const std::chrono::duration<double> unchanged = clock::now() - unchanged_since_;
  // Whoever would take over needs the timeout to see that it may, and then a moment to do so.
  const std::chrono::duration<double, std::milli> timeout(
      lease().is_released ? 0 : lease().timeout_milliseconds);
  return unchanged > timeout + longest_handover;
}

std::string store_watcher::last_report() const {
  const object_store objects = run_.objects();
  const auto whole = objects.find(run_files::metrics);
  const std::uint64_t size = whole ? whole->size : 0;
  const auto tail =
      objects.read(run_files::metrics, {size - std::min<std::uint64_t>(size, metrics_tail_bytes)});
  return last_report_in(tail ? tail->bytes : "");
}

job_status store_watcher::from_record() const {
  const run_state state = state_of(run_, record_.content);
  const std::string report = last_report();
  const auto saved =
      state.checkpoints.empty() ? std::nullopt : std::optional{state.checkpoints.front().step};
  if (has_ended() || has_lapsed()) {
    if (const auto ended = statuses_.ended(loose::parse(state.summary), report))
      return *ended;
    if (!lease().cause.empty())
      return statuses_.say(job_state::failed, fmt::format("failed: {}; {}", lease().cause, report));
    return statuses_.dead("no node renews its lease", report, saved);
  }
  if (lease().is_released)
    return statuses_.handed_over(lease().holder);
  const std::string progress = fmt::format(
      "its Tracker is on node {}, {}, and {}", lease().holder,
      saved ? fmt::format("it has a checkpoint at step {}", *saved) : "it has no checkpoint yet",
      report);
  if (!was_renewed_)
    return statuses_.say(
        job_state::unreachable,
        fmt::format("has not renewed its lease for {}, and none of its nodes answers; {}",
                    format_duration(
                        std::chrono::floor<std::chrono::seconds>(clock::now() - unchanged_since_)),
                    progress));
  if (statuses_.tag.empty())
    return statuses_.say(job_state::starting, "is starting on node " + lease().holder);
  return lease().telemetry.empty() ? statuses_.without_telemetry(progress)
                                   : statuses_.unreachable(nodes_, progress);
}

job_status store_watcher::without_store(const std::string& cause) {
  const auto seen = ask_listed_nodes();
  loose::value document = seen ? seen->document() : loose::value::object();
  document["diagnosis"].push_back(
      make_finding("store", fmt::format("cannot read {} from here: {}", run_.string(), cause)));
  return {seen ? seen->state() : job_state::unreachable, std::move(document)};
}

}  // namespace troupe::internal
