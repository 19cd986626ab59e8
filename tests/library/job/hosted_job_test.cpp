// <troupe/actors.hpp>, as a program with its own actor system uses it.

#include <caf/send.hpp>
#include <future>

#include "learning/base/safetensors.hpp"
#include "messages/typed_actors.hpp"
#include "tests/library/job/hosted.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

TEST_F(hosted, the_actors_train_the_usual_model_and_answer_from_their_own_state) {
  const auto job = host({.settings = {"train.report.every=1"}});
  spawn_and_start(*job);
  EXPECT_TRUE(outcome().finished);
  EXPECT_EQ(ask<job_outcome>(trainers[1], await_outcome{}).steps, 24);
  EXPECT_EQ(contents_of(folder / "run" / run_files::model), reference_model({}));

  ASSERT_EQ(all.size(), 10);
  for (const auto& [name, handle] : all) {
    const actor_status status = status_of(handle);
    EXPECT_EQ(status.name, name);
    EXPECT_EQ(status.state, actor_state::ended);
    EXPECT_EQ(status.node, status_of(trainers[name.index]).node);
    EXPECT_EQ(status.generation, 1);
    EXPECT_GE(status.messages_handled, name.role <= actor_role::trainer ? 5 : 24);
  }
  EXPECT_EQ(reach(3), 24);
  EXPECT_THAT(ask<trainer_cast>(trainers[1], get_cast{}).actors,
              testing::UnorderedElementsAre(
                  actor_name{actor_role::worker, 1}, actor_name{actor_role::collective, 1},
                  actor_name{actor_role::stub, 1}, actor_name{actor_role::server, 1}));
  EXPECT_GE(ask<stub_versions>(stubs[1], get_versions{}).tensors.at("out.bias"), 23);

  double loss = 0;
  for (const auto& entry : workers) {
    const auto progress = ask<worker_progress>(entry.second, get_progress{});
    EXPECT_EQ(progress.steps, 24);
    loss += progress.loss.value() / 2;
  }
  const std::string metrics = contents_of(folder / "run" / run_files::metrics);
  const std::string_view key = "\"loss\":";
  EXPECT_NEAR(loss, std::stod(metrics.substr(metrics.rfind(key) + key.size())), 1e-9);

  std::vector<float> saved(100);
  safetensors_file(folder / "run" / run_files::model).read("out.weight", 0, saved);
  std::vector<float> served;
  for (const auto& entry : servers) {
    const auto part = ask<server_values>(entry.second, get_values{"out.weight"});
    EXPECT_THAT(part.shape, testing::ElementsAre(4, 25));
    for (const tensor_slice& slice : part.slices) {
      EXPECT_EQ(slice.version, 24);
      EXPECT_EQ(slice.first, served.size());
      served.insert(served.end(), slice.values.begin(), slice.values.end());
    }
  }
  EXPECT_EQ(served, saved);
}

TEST_F(hosted, telemetry_is_there_before_the_start_and_after_the_end) {
  const auto job = host();
  EXPECT_EQ(job->telemetry().sum("troupe_job_status", {{"status", "starting"}}), 1);
  spawn_and_start(*job);
  outcome();
  EXPECT_EQ(job->telemetry().sum("troupe_job_step"), 24);
  EXPECT_EQ(job->telemetry().sum("troupe_actor_steps_total", {{"role", "worker"}}), 2 * 24);
  EXPECT_THAT(error_from([&] { host({.settings = {"telemetry.enabled=false"}})->telemetry(); }),
              HasSubstr("telemetry.enabled"));
}

TEST_F(hosted, a_running_job_answers_stops_and_resumes) {
  auto job = host({.settings = {endless}});
  spawn_and_start(*job);
  const std::uint64_t seen = reach(5);
  EXPECT_GE(seen, 5);
  for (const auto& entry : all)
    EXPECT_EQ(status_of(entry.second).state, actor_state::running);
  EXPECT_GE(ask<worker_progress>(workers[1], get_progress{}).steps, seen);
  // A small tensor lies whole on one of the Servers.
  auto bias = ask<server_values>(servers[0], get_values{"out.bias"});
  if (bias.slices.empty())
    bias = ask<server_values>(servers[1], get_values{"out.bias"});
  EXPECT_GE(bias.slices.at(0).version, seen);
  EXPECT_THAT(error_from([&] { ask<server_values>(servers[0], get_values{"out.wieght"}); }),
              HasSubstr("did you mean \"out.weight\""));
  EXPECT_THAT(error_from([&] { reach(1000000001); }), HasSubstr("has only 1000000000"));

  auto parked = self->request(barrier_handle, std::chrono::minutes(1), await_steps{999999999});
  const auto stopped = ask<job_outcome>(tracker_handle, stop_job{});
  EXPECT_FALSE(stopped.finished);
  EXPECT_GE(stopped.steps, seen);
  parked.receive([](steps_done) { ADD_FAILURE(); },
                 [](const caf::error& cause) {
                   EXPECT_THAT(error_of(cause).what(), HasSubstr("the job was stopped"));
                 });

  // The second run finishes the job, and the third finds it finished.
  const std::vector<std::string> more{fmt::format("train.steps={}", stopped.steps + 7)};
  for (const std::uint64_t generation : {2, 0}) {
    job = host({.settings = more});
    spawn_and_start(*job);
    EXPECT_EQ(reach(stopped.steps + 7), stopped.steps + 7);
    EXPECT_TRUE(outcome().finished);
    EXPECT_EQ(status_of(workers[0]).generation, generation);
  }
  EXPECT_THAT(
      error_from([&] { ask<worker_progress>(workers[0], get_progress{}); }, error_kind::failure),
      HasSubstr("already finished"));
  EXPECT_EQ(contents_of(folder / "run" / run_files::model), reference_model(more));
}

TEST_F(hosted, a_stop_that_the_start_overtakes_still_stops_the_job) {
  const auto job = host({.settings = {endless, "cluster.nodes=1"}});
  spawn_all(*job);
  status_of(tracker_handle);
  std::promise<void> started;
  caf::anon_send(caf::actor_cast<caf::actor>(tracker_handle),
                 continuation{[start = started.get_future().share()] { start.wait(); }});
  auto stop = self->request(tracker_handle, std::chrono::minutes(1), stop_job{});
  job->start();
  started.set_value();
  stop.receive([](const job_outcome& end) { EXPECT_FALSE(end.finished); },
               [](const caf::error& cause) { ADD_FAILURE() << error_of(cause).what(); });
}

TEST_F(hosted, mistakes_are_named) {
  const auto job = host({.settings = {"cluster.nodes=1", "cluster.servers=1"}});
  tracker_handle = job->spawn_tracker();
  job->spawn_worker(0);
  const std::string missing = "spawn trainer 0, worker 1, stub 0, server 0, barrier";
  EXPECT_THAT(error_from([&] { job->start(); }), HasSubstr(missing));
  EXPECT_THAT(error_from([&] { outcome(); }), HasSubstr(missing));
  EXPECT_EQ(status_of(tracker_handle).state, actor_state::unstarted);
  EXPECT_THAT(error_from([&] { job->spawn_worker(0); }), HasSubstr("worker 0 twice"));
  EXPECT_THAT(error_from([&] { job->spawn_worker(2); }), HasSubstr("cannot spawn worker 2"));
  EXPECT_THAT(error_from([&] { host({.node = "nobody"}); }), HasSubstr("no node \"nobody\""));
  EXPECT_FALSE(std::filesystem::exists(folder / "run"));

  caf::actor_system_config bare_config;
  caf::actor_system bare(bare_config);
  EXPECT_THAT(error_from([&] { hosted_job(bare, file, folder / "run"); }), HasSubstr("I/O module"));
}

TEST_F(hosted, a_failure_or_destruction_reaches_requests_and_monitors) {
  const std::pair<std::string, std::string> cases[] = {{"1e30", "not finite"},
                                                       {"0.1", "was destroyed"}};
  for (const auto& entry : cases) {
    std::filesystem::remove_all(folder / "run");
    auto job = host({.settings = {endless, "train.optimizer.weight_decay=0.1",
                                  "train.optimizer.lr=" + entry.first}});
    spawn_and_start(*job);
    EXPECT_THAT(error_from([&] { job->start(); }), HasSubstr("already started"));
    self->monitor(workers[1]);
    auto parked = self->request(barrier_handle, std::chrono::minutes(1), await_steps{999999999});
    // Its answer shows that the Barrier's handle has taken the request before it.
    status_of(barrier_handle);
    if (entry.first == "1e30")
      error_from([&] { outcome(); }, error_kind::failure);
    job.reset();
    const auto check = [&](const caf::error& cause) {
      EXPECT_THAT(error_of(cause).what(), HasSubstr(entry.second));
    };
    parked.receive([](steps_done) { ADD_FAILURE(); }, check);
    self->receive([&](const caf::down_msg& down) { check(down.reason); });
    EXPECT_THAT(error_from([&] { status_of(workers[1]); }, error_kind::failure),
                HasSubstr("has ended"));
  }
}

TEST_F(hosted, handles_outlive_generations_and_ending_one_makes_its_node_leave) {
  const std::vector<std::string> settings = apart();
  const auto first = host({"a", settings});
  spawn_and_start(*first);
  EXPECT_EQ(all.size(), 6);
  const actor_name other{actor_role::trainer, 1};
  for (std::vector<actor_name> whom; whom != std::vector{other};)
    whom = status_of(tracker_handle).waiting_for;
  EXPECT_EQ(status_of(workers[0]).state, actor_state::unplaced);

  const auto second = host({"b", settings});
  spawn_and_start(*second);
  reach(5);
  EXPECT_EQ(status_of(workers[1]).node, "b");
  self->send_exit(servers[1], caf::exit_reason::user_shutdown);
  EXPECT_FALSE(ask<job_outcome>(trainers[1], await_outcome{}).finished);

  reach(ask<worker_progress>(workers[1], get_progress{}).steps + 1);
  EXPECT_EQ(status_of(workers[0]).generation, 2);
  EXPECT_THAT(ask<trainer_cast>(trainers[0], get_cast{}).actors,
              testing::Contains(actor_name{actor_role::worker, 1}));
}

TEST_F(hosted, what_is_spawned_is_what_works_and_what_the_tracker_finds) {
  const auto job = host({.settings = {endless, "telemetry.enabled=false"}});
  const caf::actor_id before = system.latest_actor_id();
  spawn_and_start(*job);
  reach(3);
  // Besides those, each node has only its links and a Collective.
  EXPECT_EQ(system.latest_actor_id() - before, all.size() + 4);
  EXPECT_EQ(ask<worker_actor>(tracker_handle, find_worker{1}), workers[1]);
  EXPECT_EQ(ask<barrier_actor>(tracker_handle, find_barrier{}), barrier_handle);
  EXPECT_THAT(error_from([&] { ask<server_actor>(tracker_handle, find_server{2}); }),
              HasSubstr("has no server 2"));
}

TEST_F(hosted, even_a_kill_lets_an_actor_work_until_the_checkpoint) {
  const auto job = host({.settings = {endless}});
  spawn_and_start(*job);
  const std::uint64_t seen = reach(3);
  self->monitor(servers[1]);
  self->send_exit(servers[1], caf::exit_reason::kill);
  self->receive([](const caf::down_msg& down) { EXPECT_EQ(down.reason, caf::exit_reason::kill); });
  EXPECT_GE(outcome().steps, seen);
}

TEST_F(hosted, an_actor_that_exits_before_the_start_can_be_spawned_again) {
  const auto job = host();
  const worker_actor early = job->spawn_worker(0);
  self->monitor(early);
  self->send_exit(early, caf::exit_reason::user_shutdown);
  self->receive([](const caf::down_msg&) {});
  spawn_and_start(*job);
  EXPECT_TRUE(outcome().finished);
}

}  // namespace
}  // namespace troupe::internal
