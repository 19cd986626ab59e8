#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "actors/runtime/actor_logic.hpp"

namespace troupe::internal {

/// Only a name for a compute thread: `fake_context` keeps offloaded work itself.
class named_executor final : public executor {
 public:
  void submit(std::function<void()> task) override { task(); }
};

/// A message that was sent, and to whom.
template <class Message>
struct addressed : Message {
  actor_address to;
};

/// Records what an actor's logic does. Offloaded work runs, and time passes, only when the test
/// says so, and what they throw reaches the test.
class fake_context final : public actor_context {
 public:
  explicit fake_context(actor_logic& logic, node_index node = 0) : node_(node) {
    logic.attach(*this);
  }

  void send(std::uint64_t generation, actor_address to, message::any&& body) override {
    sent.push_back({generation, {}, to, std::move(body)});
  }

  void offload(executor& where, std::function<void()> work, std::function<void()> then) override {
    tasks_.push_back({&where, std::move(work), std::move(then)});
  }

  void after(duration delay, std::function<void()> action) override {
    timers_.emplace(now_ + delay, std::move(action));
  }

  duration now() const override { return now_; }
  duration awake() const override { return now_; }
  node_index here() const override { return node_; }

  /// Takes the messages of one kind out of `sent`, oldest first.
  template <class Message>
  std::vector<addressed<Message>> take() {
    std::vector<addressed<Message>> taken;
    for (auto next = sent.begin(); next != sent.end();) {
      if (auto* body = std::get_if<Message>(&next->body)) {
        taken.push_back({std::move(*body), next->to});
        next = sent.erase(next);
      } else {
        ++next;
      }
    }
    return taken;
  }

  /// Takes the one message of a kind, and throws if there is not exactly one.
  template <class Message>
  addressed<Message> take_one() {
    auto taken = take<Message>();
    if (taken.size() != 1)
      throw std::logic_error(fmt::format("{} messages of the kind were sent", taken.size()));
    return std::move(taken.front());
  }

  /// Runs the oldest task, of one executor or of any. Returns whether there was one.
  bool run_next(const executor* where = nullptr) {
    const auto found = std::find_if(tasks_.begin(), tasks_.end(), [where](const task& candidate) {
      return where == nullptr || candidate.where == where;
    });
    if (found == tasks_.end())
      return false;
    task next = std::move(*found);
    tasks_.erase(found);
    std::exchange(next.work, nullptr)();
    if (next.then)
      next.then();
    return true;
  }

  void run_all(const executor* where = nullptr) {
    while (run_next(where)) {
    }
  }

  bool has_tasks() const { return !tasks_.empty(); }

  /// Moves the clock on, and fires the timers that are then due.
  void pass(duration time) {
    now_ += time;
    while (!timers_.empty() && timers_.begin()->first <= now_)
      timers_.extract(timers_.begin()).mapped()();
  }

  std::deque<envelope> sent;

 private:
  struct task {
    executor* where = nullptr;
    std::function<void()> work;
    std::function<void()> then;
  };

  node_index node_;
  duration now_{};
  std::deque<task> tasks_;
  std::multimap<duration, std::function<void()>> timers_;
};

/// The indices of the actors that the messages went to.
template <class Message>
std::vector<std::uint32_t> receivers(const std::vector<addressed<Message>>& messages) {
  std::vector<std::uint32_t> indices;
  indices.reserve(messages.size());
  for (const addressed<Message>& each : messages)
    indices.push_back(each.to.index);
  return indices;
}

/// Such as `step 3: no gradient from worker 0, worker 2`, or `nobody`.
inline std::string wait_of(const actor_logic& logic) {
  const auto wait = logic.waiting_for();
  if (!wait)
    return "nobody";
  std::string names;
  for (const actor_address actor : wait->whom)
    names += fmt::format("{}{} {}", names.empty() ? "" : ", ",
                         role_names.at(static_cast<std::size_t>(actor.kind)), actor.index);
  return fmt::format("{}: no {} from {}", wait->where, wait->what, names);
}

}  // namespace troupe::internal
