#include "actors/runtime/actor_core.hpp"

#include <fmt/format.h>

#include "config/shortage.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// A process that is out of files cannot accept a connection, and CAF says nothing of that. So an
/// actor that has waited this long checks whether that is why.
constexpr duration wait_before_file_check = std::chrono::seconds(2);

std::string describe_all(const node& home, const std::vector<actor_address>& actors) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < std::min(actors.size(), most_named); ++index)
    names.push_back(home.describe(actors[index]));
  if (actors.size() > most_named)
    names.push_back(fmt::format("{} more", actors.size() - most_named));
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string name_in_logs(const node& home) {
  const std::string name = home.name_of(home.index());
  return name == nameless_node ? "" : name;
}

std::uint32_t track_of_this_thread() {
  static std::atomic<std::uint32_t> tracks = 0;
  static thread_local const std::uint32_t own = ++tracks;
  return own;
}

}  // namespace

actor_core::actor_core(std::shared_ptr<node> home, actor_address address,
                       std::shared_ptr<actor_logic> logic, duration started)
    : home_(std::move(home)),
      address_(address),
      logic_(std::move(logic)),
      tick_interval_(tick_interval(home_->cluster())),
      clock_(tick_interval_, started),
      node_name_(name_in_logs(*home_)),
      timed_(home_->times_actors()),
      trace_(home_->trace()) {
  logic_->attach(*this);
}

actor_core::~actor_core() {
  // Its actor was gone before the logic could begin. The node must not wait for it.
  if (home_)
    home_->actor_ended(address_, record_);
}

void actor_core::begin() {
  schedule_tick();
  guarded([this] { logic_->start(); });
}

void actor_core::send(std::uint64_t generation, actor_address to, message::any&& body) {
  meter_.of(body.index()).sent_bytes += payload_bytes_of(body);
  home_->send({generation, address_, to, std::move(body)});
}

actor_core::timing actor_core::begin_timing(std::size_t kind) {
  const unsigned weight = trace_->is_on() ? 1 : meter_.next_timing_weight(kind);
  return {weight == 0 ? duration{} : read_clock(), weight};
}

void actor_core::count_handled(std::size_t kind, timing began) {
  active_ = true;
  actor_meter::kind_counters& counters = meter_.of(kind);
  ++counters.handled;
  if (began.weight == 0)
    return;
  const duration length = read_clock() - began.start;
  counters.handling += length * began.weight;
  if (trace_->is_on())
    trace_->add({address_, 0, std::string(actor_meter::name_of(kind)), began.start, length});
}

void actor_core::trace_work(std::string_view name, duration start, duration end) {
  if (trace_->is_on())
    trace_->add({address_, track_of_this_thread(), std::string(name), start, end - start});
}

std::exception_ptr actor_core::run_work(const std::function<void()>& work) {
  const log_origin origin(node_name_, address_);
  const duration start = read_clock();
  std::exception_ptr thrown;
  try {
    work();
  } catch (...) {
    thrown = std::current_exception();
  }
  const duration end = read_clock();
  meter_.add_work(end - start);
  trace_work("work", start, end);
  return thrown;
}

void actor_core::resume_with(const std::exception_ptr& thrown, const std::function<void()>& then) {
  --unfinished_work_;
  const timing began = begin_timing(actor_meter::work_done);
  guarded([&] {
    if (thrown)
      std::rethrow_exception(thrown);
    if (then)
      then();
  });
  count_handled(actor_meter::work_done, began);
}

/// All actors tick at the same instants, so that an idle node wakes once for them all.
void actor_core::schedule_tick() {
  const duration half = tick_interval_ / 2;
  after(tick_interval_ + half - (now() + half) % tick_interval_, [this] { tick(); });
}

void actor_core::tick() {
  schedule_tick();
  clock_.tick(now());
  meter_.begin_tick();
  logic_->tick();
  update_wait();
  check_deadline();
}

void actor_core::update_wait() {
  if (std::exchange(active_, false))
    last_active_ = awake();
  const auto earlier = std::exchange(wait_, logic_->waiting_for());
  if (!earlier || !wait_ || earlier->where != wait_->where || earlier->what != wait_->what)
    waiting_since_ = awake();
}

actor_report actor_core::report(std::size_t mailbox_depth) {
  guarded([this] { update_wait(); });
  const bool waits = wait_ && !wait_->whom.empty();
  actor_report shown{.address = address_,
                     .state = waits                  ? "waiting"
                              : unfinished_work_ > 0 ? "working"
                                                     : "idle",
                     .wait = waits ? *wait_ : awaited{},
                     .since = awake() - (waits ? waiting_since_ : last_active_)};
  add_figure(shown.figures, measure::mailbox_messages, mailbox_depth);
  add_figure(shown.figures, measure::dropped_messages, record_.dropped);
  meter_.list(shown.figures);
  guarded([&] { logic_->show(shown); });
  if (failed_)
    shown.state = "failed";
  return shown;
}

void actor_core::check_deadline() {
  if (wait_ && awake() - waiting_since_ > wait_before_file_check)
    require_free_files(1, home_->describe(address_) + " cannot link with other nodes");
  const auto wait_timeout = logic_->wait_timeout();
  if (wait_ && wait_timeout && awake() - last_active_ > *wait_timeout)
    throw failure(
        "{}: no {} from {} for {}, though the link is alive; it is stuck, or slower than "
        "cluster.step_timeout allows",
        wait_->where, wait_->what, describe_all(*home_, wait_->whom),
        format_duration(*wait_timeout));
}

void actor_core::fail(const std::exception_ptr& thrown) {
  const auto as_error = [&]() -> error {
    try {
      std::rethrow_exception(thrown);
    } catch (const error& cause) {
      return explained(cause);
    } catch (const std::exception& cause) {
      return failure("{} failed: {}", home_->describe(address_), explained(cause).what());
    } catch (...) {
      return failure("{} threw something that is no exception", home_->describe(address_));
    }
  };
  failed_ = !logic_->recover_from(as_error());
}

void actor_core::end(bool stopped) {
  if (!stopped && !failed_)
    send(
        logic_->generation(), supervisor_of(here()),
        message::fault{error_kind::failure, home_->describe(address_) + " was ended from outside"});
  // Unfinished work may keep this object for a while.
  logic_.reset();
  std::exchange(home_, nullptr)->actor_ended(address_, record_);
}

}  // namespace troupe::internal
