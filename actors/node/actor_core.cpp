#include "actors/node/actor_core.hpp"

#include <fmt/format.h>

#include "config/units.hpp"

namespace troupe::internal {
namespace {

std::string describe_all(const node& home, const std::vector<actor_address>& actors) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < std::min(actors.size(), most_named); ++index)
    names.push_back(home.describe(actors[index]));
  if (actors.size() > most_named)
    names.push_back(fmt::format("{} more", actors.size() - most_named));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

actor_core::actor_core(std::shared_ptr<node> home, actor_address address,
                       std::shared_ptr<actor_logic> logic, duration started)
    : home_(std::move(home)),
      address_(address),
      logic_(std::move(logic)),
      tick_interval_(tick_interval(home_->cluster())),
      clock_(tick_interval_, started) {
  logic_->attach(*this);
}

void actor_core::begin() {
  after(tick_interval_, [this] { tick(); });
  guarded([this] { logic_->start(); });
}

void actor_core::send(std::uint64_t generation, actor_address to, message::any body) {
  home_->send({generation, address_, to, std::move(body)});
}

void actor_core::resume_with(const std::exception_ptr& thrown, const std::function<void()>& then) {
  active_ = true;
  guarded([&] {
    if (thrown)
      std::rethrow_exception(thrown);
    if (then)
      then();
  });
}

void actor_core::tick() {
  after(tick_interval_, [this] { tick(); });
  clock_.tick(now());
  logic_->tick();
  if (std::exchange(active_, false))
    last_active_ = awake();
  record_.waiting_for = logic_->waiting_for();
  record_.waited = awake() - last_active_;
  home_->publish(address_, record_);
  check_deadline();
}

void actor_core::check_deadline() {
  const auto& wait = record_.waiting_for;
  const auto patience = logic_->patience();
  if (wait && patience && record_.waited > *patience)
    throw failure(
        "{}: no {} from {} for {}, though the link is alive; it is stuck, or slower than "
        "cluster.step_timeout allows",
        wait->where, wait->what, describe_all(*home_, wait->whom), format_duration(*patience));
}

void actor_core::fail(const std::exception_ptr& thrown) {
  const auto as_error = [&]() -> error {
    try {
      std::rethrow_exception(thrown);
    } catch (const error& cause) {
      return cause;
    } catch (const std::bad_alloc&) {
      return failure("{} ran out of memory", home_->describe(address_));
    } catch (const std::exception& cause) {
      return failure("{} failed: {}", home_->describe(address_), cause.what());
    } catch (...) {
      return failure("{} threw something that is no exception", home_->describe(address_));
    }
  };
  failed_ = !logic_->recover_from(as_error());
}

void actor_core::end(bool dismissed) {
  if (!dismissed && !failed_)
    send(
        logic_->generation(), trainer_at{here()},
        message::fault{error_kind::failure, home_->describe(address_) + " was ended from outside"});
  if (node_watcher* const watcher = home_->watcher())
    watcher->ended(address_, *logic_, record_);
  // A pending tick may keep this object for a while; its tensors need not wait for that.
  logic_.reset();
  std::exchange(home_, nullptr)->actor_ended(address_, {record_.handled, record_.dropped});
}

}  // namespace troupe::internal
