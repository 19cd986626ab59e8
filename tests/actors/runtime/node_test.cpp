// Real actors on a real event loop, with links that only record what they are given.

#include "actors/runtime/node.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <future>

#include "actors/runtime/inspection.hpp"
#include "actors/runtime/node_system.hpp"

namespace troupe::internal {
namespace {

class recording_links final : public node_links {
 public:
  void send(node_index to, envelope&& mail) override {
    const std::lock_guard lock(mutex_);
    sent_.emplace_back(to, std::move(mail));
    arrived_.notify_one();
  }

  void inspect(std::shared_ptr<inspection> report) override {
    report->add(std::vector<link_report>{{.peer = 1}, {.peer = 2}});
  }

  void dial(node_index /*node*/, const address& /*where*/) override {}
  void hang_up(node_index /*node*/, const std::string& /*cause*/) override {}
  void begin_generation(std::uint64_t /*generation*/,
                        std::shared_ptr<buffer_pool> /*pool*/) override {}

  std::pair<node_index, envelope> await_next() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, std::chrono::minutes(1), [this] { return !sent_.empty(); }))
      throw failure("nothing was sent");
    auto next = std::move(sent_.front());
    sent_.pop_front();
    return next;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::pair<node_index, envelope>> sent_;
};

/// Returns each credit to its sender, after some offloaded work.
class echo final : public logic_of<role::collective> {
 public:
  explicit echo(executor& thread) : logic_of(7), thread_(thread) {}

  void on(actor_address /*from*/, message::collective_call /*call*/) override {}
  void on(actor_address /*from*/, message::chunk /*received*/) override {}
  void on(actor_address from, message::credit received) override {
    context().offload(
        thread_, [] {}, [this, from, received] { post(collective_at{from.index}, received); });
  }

  void show(actor_report& report) override {
    add_figure(report.figures, measure::peer_credits_used, 5, "1");
  }

 private:
  executor& thread_;
};

/// Node 0 of three, with Collective 0. Collective 1 is on node 2.
class one_node : public testing::Test {
 protected:
  one_node() {
    home->use_links(links);
    home->route_by({.workers = {0, 2}});
    home->spawn(collective_at{0}, std::make_shared<echo>(threads.compute_thread(0)));
  }

  ~one_node() override {
    home->stop_all();
    home->wait_until_empty();
  }

  void tell(std::uint64_t generation, message::any body) {
    home->send({generation, collective_at{1}, collective_at{0}, std::move(body)});
  }

  node_report inspect() {
    const auto answer = std::make_shared<std::promise<node_report>>();
    auto report = answer->get_future();
    home->inspect([answer](node_report made) { answer->set_value(std::move(made)); });
    return report.get();
  }

  static double value(const figure_list& figures, measure what) {
    const auto found = std::ranges::find(figures, what, &figure::what);
    return found == figures.end() ? -1 : found->value;
  }

  node_system system;
  thread_executors threads{system.loop()};
  const std::shared_ptr<recording_links> links = std::make_shared<recording_links>();
  const std::shared_ptr<node> home = std::make_shared<node>(
      system.actors(), cluster_spec{.nodes = {{"head"}, {"w1"}, {"w2"}}}, tracker_node);
};

TEST_F(one_node, sends_in_order_over_the_link_with_the_receivers_node) {
  for (std::uint64_t step = 0; step < 100; ++step)
    tell(7, message::credit{{.step = step}});
  for (std::uint64_t step = 0; step < 100; ++step) {
    const auto [to, reply] = links->await_next();
    ASSERT_EQ(to, 2U);
    ASSERT_EQ(reply.from, actor_address(collective_at{0}));
    ASSERT_EQ(std::get<message::credit>(reply.body).id.step, step);
  }
}

TEST_F(one_node, drops_a_message_of_another_generation_or_for_another_role) {
  tell(6, message::credit{{.step = 1}});
  tell(7, message::run{});
  tell(7, message::credit{{.step = 2}});
  EXPECT_EQ(std::get<message::credit>(links->await_next().second.body).id.step, 2U);
  EXPECT_EQ(value(inspect().actors.at(0).figures, measure::dropped_messages), 1);
}

TEST_F(one_node, counts_an_actors_credits_on_the_link_that_they_are_for) {
  const node_report report = inspect();
  EXPECT_EQ(value(report.links.at(0).figures, measure::credits_used), 0);
  EXPECT_EQ(value(report.links.at(1).figures, measure::credits_used), 5);
}

}  // namespace
}  // namespace troupe::internal
