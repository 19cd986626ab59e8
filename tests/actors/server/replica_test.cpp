#include <random>

#include "actors/server/server.hpp"
#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

TEST(slice_replica, keeps_what_changed_while_its_sync_was_in_flight) {
  buffer_pool pool;
  const auto one = [&](float value) { return pool.copy_of<float>({&value, 1}); };
  slice_replica replica(one(10));
  const payload global = add_change(one(20), replica.take_change(one(12), pool), 1, pool);
  EXPECT_EQ(floats_of(global)[0], 22);
  const payload local = replica.merge(one(13), global, pool);
  EXPECT_EQ(floats_of(local)[0], 23);
  EXPECT_EQ(floats_of(replica.take_change(local, pool))[0], 1) << "the baseline must be 22";
}

/// Three server groups of one Server, whose tasks and messages are held up at random.
class server_groups : public testing::TestWithParam<int> {
 protected:
  static constexpr std::uint32_t groups = 3;

  server_groups() {
    setup = small_setup(folder,
                        {"cluster.worker_groups=3", "cluster.server_groups=3", "train.sync_every=2",
                         "train.sync_scale=1", R"(train.optimizer={"type": "sgd", "lr": 1})"});
    for (std::uint32_t group = 0; group < groups; ++group) {
      contexts.emplace_back(servers.emplace_back(setup, group, compute_thread, compute_thread));
      for (std::uint32_t index = 0; index < slices().size(); ++index)
        servers[group].add_slice(index, {0, 0, whole(index, 0)});
    }
  }

  const std::vector<slice>& slices() const { return setup.job->layout.slices; }
  payload whole(std::uint32_t index, float value) const {
    return filled(setup, slices()[index].elements.count, value);
  }

  /// Lets one Server run a task or pass on its oldest message. Returns whether any has work left.
  bool advance_one() {
    const auto from = static_cast<std::uint32_t>(random() % groups);
    fake_context& context = contexts[from];
    if (random() % 2 == 0) {
      context.run_next();
    } else if (!context.sent.empty()) {
      const envelope mail = std::move(context.sent.front());
      context.sent.pop_front();
      if (const auto* change = std::get_if<message::sync_slice>(&mail.body))
        servers[mail.to.index].on(server_at{from}, *change);
      if (const auto* reply = std::get_if<message::synced_slice>(&mail.body))
        servers[mail.to.index].on(server_at{from}, *reply);
      flushed += std::holds_alternative<message::flushed>(mail.body) ? 1 : 0;
    }
    return std::ranges::any_of(
        contexts, [](const fake_context& each) { return each.has_tasks() || !each.sent.empty(); });
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  scratch_folder folder;
  training_setup setup;
  named_executor compute_thread;
  std::deque<server> servers;
  std::deque<fake_context> contexts;
  std::uint32_t flushed = 0;
};

TEST_P(server_groups, lose_no_update_however_late_their_syncs_are) {
  std::array<std::uint64_t, groups> steps{};
  float expected = 0;
  for (int gradient = 1; gradient <= 40; ++gradient) {
    const auto group = static_cast<std::uint32_t>(random() % groups);
    for (std::uint32_t index = 0; index < slices().size(); ++index)
      servers[group].on(stub_at{0}, message::update{index,
                                                    steps[group],
                                                    {0, 1},
                                                    whole(index, static_cast<float>(gradient)),
                                                    false,
                                                    group});
    ++steps[group];
    expected -= static_cast<float>(gradient);
    for (auto left = random() % 60; left > 0; --left)
      advance_one();
  }
  for (fake_context& context : contexts)
    context.run_all();
  for (const std::uint32_t round : {1, 2}) {
    for (server& each : servers)
      each.on(the_barrier, message::flush{});
    while (flushed < round * groups)
      ASSERT_TRUE(advance_one() || flushed == round * groups) << "a flush is never answered";
  }
  for (const server& each : servers) {
    for (std::uint32_t index = 0; index < slices().size(); ++index)
      ASSERT_THAT(floats_of(each.slice_at_rest(index)->values), testing::Each(expected));
  }
}

INSTANTIATE_TEST_SUITE_P(seeds, server_groups, testing::Range(0, 10));

}  // namespace
}  // namespace troupe::internal
