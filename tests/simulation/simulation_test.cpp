// Whole jobs on the real actors, under seeded delays, reordering and faults.
//
// TROUPE_SIMULATION_SEEDS sets how many seeds run. TROUPE_SIMULATION_SEED replays one, with its
// log.

#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "actors/runtime/log.hpp"
#include "learning/storage/checkpoint_store.hpp"
#include "learning/storage/run_folder.hpp"
#include "tests/simulation/machine.hpp"
#include "tests/support/record_totals.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/small_job.hpp"

namespace troupe::internal::simulation {
namespace {

using namespace std::chrono_literals;

/// All that a job's results may depend on.
struct arithmetic {
  std::uint64_t workers = 1;
  std::string exchange;
  bool sparse = false;
  std::vector<std::string> settings;

  auto operator<=>(const arithmetic&) const = default;
};

struct results {
  std::string model;
  run_summary summary;
  /// The dense values and optimizer state, and the tables' sizes, in each checkpoint that was ever
  /// committed, by step.
  std::map<std::uint64_t, std::vector<float>> checkpoints;
  /// The lines of periodic validations and tests.
  std::vector<std::string> measurements;
  std::uint64_t trace = 0;
  std::uint64_t stale_messages = 0;
};

/// A job on simulated machines, under a supervisor that restarts whatever ends unfinished.
class simulated_job {
 public:
  explicit simulated_job(std::uint64_t seed) : world_(seed) {}

  ~simulated_job() {
    for (const auto& each : all_)
      each->kill();
  }

  world& around() { return world_; }

  void configure(const arithmetic& sums, std::vector<std::string> settings) {
    settings.insert(
        settings.end(),
        {fmt::format("cluster.workers={}", sums.workers), "cluster.exchange=" + sums.exchange,
         "cluster.failure_timeout=400ms", "cluster.rejoin_timeout=700ms",
         "cluster.max_restarts=1000", "cluster.step_timeout=10s", "train.report.every=1"});
    settings.insert(settings.end(), sums.settings.begin(), sums.settings.end());
    job_ = (sums.sparse ? small_sparse_job : small_job)(folder_.path(), std::move(settings));
    run_lock(out_).label(job_->identity, false);
    current_.resize(job_->spec.cluster.nodes.size());
    for (node_index index = 0; index < current_.size(); ++index)
      start_after(world_.up_to(100ms), index);
  }

  void plan_fault() {
    world_.after(world_.up_to(1500ms), [this] { inject_fault(); });
  }

  results run() {
    const duration deadline = world_.now() + 60s;
    while (starts_due_ > 0 || std::any_of(all_.begin(), all_.end(),
                                          [](const auto& each) { return !each->state().dead; })) {
      if (world_.now() > deadline) {
        ADD_FAILURE() << "the job hangs";
        break;
      }
      const duration before = world_.now();
      world_.step();
      if (world_.now() / 10ms != before / 10ms)
        watch_checkpoints();
    }
    watch_checkpoints();
    results_.model = contents_of(out_ / run_files::model);
    results_.summary = read_summary(out_).value_or(run_summary{});
    expect_each_step_reported_once();
    results_.trace = world_.trace();
    for (const auto& entry : records_->totals())
      results_.stale_messages += entry.second.dropped;
    return results_;
  }

 private:
  void start_after(duration delay, node_index index) {
    ++starts_due_;
    world_.after(delay, [this, index] {
      --starts_due_;
      if (!job_->finished_in(out_))
        start(index);
    });
  }

  void start(node_index index) {
    // The Tracker's address is fixed; every other process has one of its own.
    const auto find_listener = [this](const address& where) {
      const auto& found = where.port == 0 ? current_[tracker_node] : all_.at(where.port - 1U);
      return found && !found->state().dead ? found : nullptr;
    };
    current_[index] = all_.emplace_back(std::make_shared<machine>(world_, find_listener, index));
    current_[index]->boot(
        {job_, out_, index, {"machine", static_cast<std::uint16_t>(all_.size())}, {"machine", 0}},
        records_->sink(),
        [this, ended = current_[index].get()](const message::shut_down& end, bool) {
          // Only a process that was replaced while it lived has any reason to fail.
          if (!replaced_ && end.how != ending::finished && end.how != ending::stopped)
            ADD_FAILURE() << end.cause;
          world_.after({}, [this, ended] { kill(*ended); });
        });
  }

  void kill(machine& victim) {
    if (victim.state().dead)
      return;
    victim.kill();
    if (current_[victim.state().index].get() == &victim)
      start_after(world_.up_to(world_.choose(3) == 0 ? 2s : 100ms), victim.state().index);
  }

  void inject_fault() {
    const auto index = static_cast<node_index>(world_.choose(current_.size()));
    const std::shared_ptr<machine> victim = current_[index];
    if (!victim || victim->state().dead || victim->state().frozen)
      return;
    switch (world_.choose(8)) {
      case 0:
        for (const auto& each : all_)
          kill(*each);
        break;
      case 1:
        request_stop(victim->home(), world_.choose(4) == 0);
        break;
      case 2:
        world_.cut(index, static_cast<node_index>(world_.choose(current_.size())),
                   world_.up_to(2s));
        break;
      case 3:
        freeze(victim, world_.up_to(2s));
        break;
      case 4:
        // As when a machine is given up for dead, its lock lapses, and it wakes after all.
        // A Tracker that has claimed no generation yet has only the lock to keep it out.
        if (index == tracker_node && !victim->has_used_storage())
          break;
        // A successor that found the job finished would exit at once.
        if (job_->finished_in(out_))
          break;
        freeze(victim, 500ms + world_.up_to(1s));
        replaced_ = true;
        start(index);
        break;
      default:
        kill(*victim);
        // Aims at the recovery.
        if (world_.choose(3) == 0)
          world_.after(world_.up_to(200ms), [this] { inject_fault(); });
    }
  }

  void freeze(const std::shared_ptr<machine>& victim, duration length) {
    victim->state().frozen = true;
    world_.after(length, [victim] { victim->state().frozen = false; });
  }

  void watch_checkpoints() {
    const auto step = newest_checkpoint_step(out_);
    auto& seen = results_.checkpoints;
    if (!seen.empty()) {
      ASSERT_GE(step, seen.rbegin()->first) << "a committed checkpoint was lost";
    }
    if (!step || seen.contains(*step))
      return;
    const checkpoint newest(checkpoint_folder(out_, *step));
    newest.verify();
    for (const parameter& tensor : job_->model->parameters) {
      for (const char* field : {values_field, "exp_avg", "exp_avg_sq"}) {
        std::vector<float> values(element_count(tensor.dimensions));
        newest.read(tensor.name, field, 0, values);
        seen[*step].insert(seen[*step].end(), values.begin(), values.end());
      }
    }
    for (const table_settings& table : job_->tables)
      seen[*step].push_back(static_cast<float>(newest.table_rows(table.name)));
  }

  void expect_each_step_reported_once() {
    std::ifstream lines(out_ / run_files::metrics);
    std::uint64_t expected = 0;
    for (std::string line; std::getline(lines, line);) {
      if (const auto report = nlohmann::json::parse(line); report.contains("samples"))
        ASSERT_EQ(report.at("step"), ++expected);
      else
        results_.measurements.push_back(line);
    }
    EXPECT_EQ(expected,
              results_.summary.stopped_early ? results_.summary.steps : job_->total_steps);
  }

  /// In memory: no fault here loses power, so waiting for a disk would check nothing.
  scratch_folder folder_{"/dev/shm"};
  const std::filesystem::path out_ = folder_ / "out";
  std::shared_ptr<const prepared_job> job_;
  const std::shared_ptr<record_totals> records_ = std::make_shared<record_totals>();
  /// Declared before the world, whose actors use them to the last.
  std::vector<std::shared_ptr<machine>> all_;
  std::vector<std::shared_ptr<machine>> current_;
  world world_;
  int starts_due_ = 0;
  bool replaced_ = false;
  results results_;
};

/// What an undisturbed run on one node leaves after `steps` steps.
const results& undisturbed(const arithmetic& sums, std::uint64_t steps) {
  static std::map<std::pair<arithmetic, std::uint64_t>, results> known;
  const auto [entry, is_new] = known.try_emplace({sums, steps});
  if (is_new) {
    simulated_job job(0);
    job.configure(sums, {"cluster.servers=1", fmt::format("train.steps={}", steps)});
    entry->second = job.run();
  }
  return entry->second;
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
    job.plan_fault();
  return job.run();
}

std::string random_exchange(world& random) {
  return random.choose(2) == 0 ? "allreduce" : "servers";
}

results run_seed(std::uint64_t seed) {
  SCOPED_TRACE(fmt::format("replay with TROUPE_SIMULATION_SEED={}", seed));
  simulated_job job(seed);
  const arithmetic sums{3 + 2 * job.around().choose(2), random_exchange(job.around()),
                        seed % 3 == 0};
  results got = run_with_faults(job, sums);

  const results& expected = undisturbed(sums, 24);
  EXPECT_EQ(got.summary.status, "finished");
  EXPECT_TRUE(!got.model.empty() && got.model == expected.model) << "the models differ";
  EXPECT_EQ(got.summary.samples, 3 * 98 + 3 * 16);
  EXPECT_EQ(got.summary.test.value_or(set_result{}).rows, 40);
  EXPECT_EQ(got.summary.test.value_or(set_result{}).metrics, expected.summary.test->metrics);
  for (const auto& [step, state] : got.checkpoints)
    EXPECT_TRUE(state == undisturbed(sums, step).checkpoints.at(step))
        << "the checkpoint of step " << step << " is no consistent cut";
  return got;
}

std::optional<std::uint64_t> from_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? std::optional{std::stoull(value)} : std::nullopt;
}

class simulated : public testing::Test {
 protected:
  simulated() { set_log_level(log_level::error); }
  ~simulated() override { set_log_level(log_level::info); }
};

TEST_F(simulated, jobs_end_with_the_undisturbed_model) {
  if (const auto seed = from_environment("TROUPE_SIMULATION_SEED")) {
    set_log_level(log_level::info);
    run_seed(*seed);
    return;
  }
  const std::uint64_t seeds = from_environment("TROUPE_SIMULATION_SEEDS").value_or(300);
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
  return from_environment("TROUPE_SIMULATION_SEEDS").value_or(300) / 5;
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
