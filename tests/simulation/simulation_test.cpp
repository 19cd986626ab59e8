// Whole jobs on the real actors, under seeded delays, reordering and faults.

#include <iostream>
#include <set>

#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_job.hpp"

namespace troupe::internal::simulation {
namespace {

using namespace std::chrono_literals;

void inject_fault(simulated_job& job) {
  world& random = job.around();
  const std::size_t nodes = job.cluster().nodes.size();
  const std::vector<std::shared_ptr<machine>> live = job.live();
  const std::shared_ptr<machine> victim = live.empty() ? nullptr : live[random.choose(live.size())];
  if (!victim || victim->state().frozen)
    return;
  switch (random.choose(8)) {
    case 0:
      job.kill_all();
      break;
    case 1:
      request_stop(victim->home(), random.choose(4) == 0);
      break;
    case 2:
      random.cut(victim->state().index, static_cast<node_index>(random.choose(nodes)),
                 random.up_to(2s));
      break;
    case 3:
      job.freeze(victim, random.up_to(2s));
      break;
    case 4:
      // A successor that found the job finished would exit at once.
      if (job.is_finished())
        break;
      job.freeze(victim, 500ms + random.up_to(1s));
      job.start_beside(*victim);
      break;
    default:
      job.kill(*victim);
      // Aims at the recovery.
      if (random.choose(3) == 0)
        random.after(random.up_to(200ms), [&job] { inject_fault(job); });
  }
}

std::string random_nodes(world& random) {
  const std::uint64_t count = 1 + random.choose(4);
  if (count < 3 || random.choose(2) == 0)
    return std::to_string(count);
  return count == 3 ? R"([{"roles": ["server"]}, {"roles": ["worker"]}, {}])"
                    : R"([{"roles": []}, {"roles": ["worker"]}, {"roles": ["server"]}, {}])";
}

results run_with_faults(simulated_job& job, const arithmetic& sums) {
  world& random = job.around();
  job.configure(sums, {"cluster.nodes=" + random_nodes(random),
                       fmt::format("cluster.servers={}", 1 + random.choose(3)),
                       random.choose(2) == 0 ? "cluster.transport=tcp" : "cluster.transport=auto",
                       random.choose(3) == 0
                           ? "train.checkpoint.every=100ms"
                           : fmt::format("train.checkpoint.every={}", 1 + random.choose(8))});
  for (std::uint64_t faults = random.choose(5); faults > 0; --faults)
    random.after(random.up_to(1500ms), [&job] { inject_fault(job); });
  return job.run();
}

results run_seed(std::uint64_t seed) {
  SCOPED_TRACE(fmt::format("replay with TROUPE_SIMULATION_SEED={}", seed));
  simulated_job job(seed);
  const arithmetic sums{3 + 2 * job.around().choose(2), random_exchange(job.around()),
                        seed % 3 == 0};
  results got = run_with_faults(job, sums);
  expect_undisturbed(got, sums);
  return got;
}

TEST_F(simulated, jobs_end_with_the_undisturbed_model) {
  if (replays(run_seed))
    return;
  const std::uint64_t seeds = seed_count();
  std::uint64_t recoveries = 0;
  std::uint64_t stale_messages = 0;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const results got = run_seed(seed);
    ASSERT_FALSE(HasFailure());
    recoveries += got.summary.recoveries;
    stale_messages += got.stale_messages;
  }
  std::cout << seeds << " seeds, " << recoveries << " recoveries, " << stale_messages
            << " messages of an old generation dropped\n";
  EXPECT_GT(recoveries, seeds / 3) << "the faults miss the jobs";
}

std::uint64_t a_fifth_of_the_seeds() {
  return seed_count() / 5;
}

TEST_F(simulated, measuring_clipping_and_early_stopping_are_undisturbed_too) {
  std::set<bool> endings;
  for (std::uint64_t seed = 1; seed <= a_fifth_of_the_seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    simulated_job job(seed);
    const bool sparse = seed % 3 == 0;
    arithmetic sums{3,
                    random_exchange(job.around()),
                    sparse,
                    {"data.split.validation=0.3", "train.clip.norm=0.5", "train.test.every=5",
                     "train.test.steps=1", fmt::format("train.validate.every={}", 1 + seed % 2),
                     fmt::format("train.schedule.type={}", seed % 8 < 4 ? "plateau" : "fixed"),
                     fmt::format(R"(train.early_stopping={{"metric": "accuracy", "patience": {}}})",
                                 seed % 4 < 2 ? 3 : 30)}};
    if (sparse)
      sums.settings.emplace_back("data.group=b");
    const results got = run_with_faults(job, sums);
    const results& expected = undisturbed(sums, 24);
    EXPECT_TRUE(!got.model.empty() && got.model == expected.model) << "the models differ";
    EXPECT_EQ(got.measurements, expected.measurements);
    EXPECT_EQ(got.summary.best_step, expected.summary.best_step.value());
    EXPECT_EQ(got.summary.test.value_or(set_result{}).metrics, expected.summary.test->metrics);
    endings.insert(got.summary.stopped_early);
  }
  EXPECT_EQ(endings.size(), 2U);
}

TEST_F(simulated, jobs_that_push_factors_are_undisturbed_too) {
  for (std::uint64_t seed = 1; seed <= a_fifth_of_the_seeds() / 5 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    simulated_job job(seed);
    arithmetic sums{3, "allreduce", false, {"model.layers[1].units=2700"}};
    if (seed % 2 == 0)
      sums.settings.emplace_back("train.clip.norm=0.5");
    const results got = run_with_faults(job, sums);
    EXPECT_TRUE(!got.model.empty() && got.model == undisturbed(sums, 24).model)
        << "the models differ";
  }
}

TEST_F(simulated, groups_finish_every_step_and_learn) {
  for (std::uint64_t seed = 1; seed <= a_fifth_of_the_seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    simulated_job job(seed);
    world& random = job.around();
    const std::uint64_t groups = 2 + random.choose(2);
    arithmetic sums{1 + random.choose(3),
                    random_exchange(random),
                    seed % 3 == 0,
                    {"train.steps=42", "train.sync_every=2", "train.test.every=20",
                     fmt::format("cluster.worker_groups={}", groups),
                     fmt::format("cluster.server_groups={}", random.choose(2) == 0 ? 1 : groups),
                     fmt::format("train.warmup_steps={}", 5 * random.choose(2))}};
    if (random.choose(2) == 0)
      sums.settings.push_back(fmt::format("train.max_staleness={}", random.choose(3)));
    if (random.choose(3) == 0)
      sums.settings.emplace_back("train.clip.norm=1");
    if (sums.sparse)
      sums.settings.emplace_back("model.layers.0.optimizer=null");
    const run_summary summary = run_with_faults(job, sums).summary;
    EXPECT_EQ(summary.status, "finished");
    EXPECT_EQ(summary.samples, 6 * 98);
    EXPECT_GT(summary.test.value_or(set_result{}).metric(sums.sparse ? "auc" : "accuracy"), 0.8);
  }
}

TEST_F(simulated, a_seed_replays) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed)
    EXPECT_EQ(run_seed(seed).trace, run_seed(seed).trace);
  EXPECT_NE(run_seed(1).trace, run_seed(2).trace);
}

TEST_F(simulated, the_comparison_can_tell_orders_of_addition_apart) {
  EXPECT_NE(undisturbed({5, "allreduce"}, 24).model, undisturbed({5, "servers"}, 24).model);
  EXPECT_GT(undisturbed({5, "servers"}, 24).summary.test->metric("accuracy"), 0.9);
  EXPECT_NE(undisturbed({3, "servers", true}, 24).model,
            undisturbed({5, "servers", true}, 24).model);
  EXPECT_GT(undisturbed({5, "servers", true}, 24).summary.test->metric("auc"), 0.9);
}

}  // namespace
}  // namespace troupe::internal::simulation
