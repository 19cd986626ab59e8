// Handles to the actors of another actor system, over real links.

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "actors/runtime/links/certificates.hpp"
#include "library/job/client_wire.hpp"
#include "messages/wire.hpp"
#include "tests/library/job/hosted.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

class joined : public hosted {
 protected:
  std::unique_ptr<joined_job> join(const joining_options& options = {}) {
    return std::make_unique<joined_job>(system, folder / "run", options);
  }

  caf::error await_down(const status_actor& actor) {
    caf::error reason;
    self->monitor(actor);
    self->receive([&](const caf::down_msg& down) {
      EXPECT_EQ(down.source, actor.address());
      reason = down.reason;
    });
    return reason;
  }
};

/// For a function without arguments, CAF dereferences a null pointer to their empty tuple.
template <class Function>
caf::actor spawn_function(caf::actor_system& system, Function function) {
  return system.spawn([function](caf::event_based_actor* own, int) { return function(own); }, 0);
}

TEST_F(joined, all_six_roles_answer_from_afar_as_they_do_nearby) {
  // The weights never move, and each Server's part of them needs several pieces. The batch is too
  // thin for oneDNN's matmul, whose first use ThreadSanitizer takes for a race.
  const auto job = host({.settings = {endless, "train.optimizer.lr=1e-30", "train.batch_size=4",
                                      R"(model.layers=[{"type": "flatten"},
      {"name": "wide", "type": "linear", "units": 8000}, {"type": "linear", "units": 4}])"}});
  spawn_and_start(*job);
  const auto client = join();
  const tracker_actor far_tracker = client->tracker();
  const auto far_barrier = ask<barrier_actor>(far_tracker, find_barrier{});
  const std::uint64_t seen = ask<steps_done>(far_barrier, await_steps{2}).steps;

  const auto far_worker = ask<worker_actor>(far_tracker, find_worker{1});
  EXPECT_NE(far_worker, workers[1]);
  EXPECT_EQ(far_worker, ask<worker_actor>(far_tracker, find_worker{1}));
  EXPECT_EQ(status_of(far_worker).node, status_of(workers[1]).node);
  EXPECT_GE(ask<worker_progress>(far_worker, get_progress{}).steps, seen);
  EXPECT_EQ(ask<trainer_cast>(ask<trainer_actor>(far_tracker, find_trainer{1}), get_cast{}).actors,
            ask<trainer_cast>(trainers[1], get_cast{}).actors);
  EXPECT_GE(ask<stub_versions>(ask<stub_actor>(far_tracker, find_stub{1}), get_versions{})
                .tensors.at("wide.bias"),
            1);

  for (const auto& [number, near] : servers) {
    const auto far_server = ask<server_actor>(far_tracker, find_server{number});
    const auto expected = ask<server_values>(near, get_values{"wide.weight"});
    // It waits for its turn behind this one, which fails.
    auto earlier = self->request(far_server, caf::infinite, get_values{"wide.wieght"});
    const auto values = ask<server_values>(far_server, get_values{"wide.weight"});
    earlier.receive([](const server_values&) { ADD_FAILURE(); },
                    [](const caf::error& cause) {
                      EXPECT_EQ(error_of(cause).kind(), error_kind::bad_input);
                      EXPECT_THAT(error_of(cause).what(), HasSubstr("did you mean"));
                    });
    EXPECT_EQ(values.shape, expected.shape);
    ASSERT_EQ(values.slices.size(), expected.slices.size());
    for (std::size_t index = 0; index < values.slices.size(); ++index)
      EXPECT_TRUE(values.slices[index].values == expected.slices[index].values);
  }

  const auto stopped = ask<job_outcome>(far_tracker, stop_job{});
  EXPECT_EQ(stopped.steps, outcome().steps);
  EXPECT_FALSE(await_down(far_worker));
  EXPECT_EQ(ask<job_outcome>(far_tracker, await_outcome{}).steps, stopped.steps);
  EXPECT_THAT(error_from([&] { status_of(far_worker); }, error_kind::failure),
              HasSubstr("worker 1 has ended: the job was stopped"));
}

TEST(client_wire, keeps_the_bits_of_every_float) {
  const std::vector<std::uint32_t> bits{0x7FC01234, 0x7F800000, 0xFF800000, 0x80000000, 1};
  std::vector<float> values(bits.size());
  std::memcpy(values.data(), bits.data(), sizeof(float) * bits.size());
  std::vector<char> bytes;
  wire_writer(bytes).write(
      message::to_client(message::answer{7, server_values{{5}, {{3, 0, values}}}}));

  const auto read = std::get<message::answer>(read_from_node({bytes.begin(), bytes.end()}));
  const auto& arrived = std::get<server_values>(read.body).slices.at(0).values;
  ASSERT_EQ(arrived.size(), bits.size());
  for (std::size_t index = 0; index < bits.size(); ++index)
    EXPECT_EQ(std::bit_cast<std::uint32_t>(arrived[index]), bits[index]);
  EXPECT_THROW(read_from_node({bytes.begin(), bytes.end() - 1}), error);
}

TEST_F(joined, a_lost_node_is_named_to_monitors_links_and_requests) {
  const auto first = host({"a", apart()});
  auto second = host({"b", apart()});
  spawn_and_start(*first);
  spawn_and_start(*second);
  const auto client = join();
  const auto survivor = ask<worker_actor>(client->tracker(), find_worker{0});
  // A Tracker in this process finds those of others too.
  const auto doomed = ask<worker_actor>(tracker_handle, find_worker{1});
  EXPECT_EQ(status_of(doomed).node, "b");
  auto parked = self->request(ask<trainer_actor>(client->tracker(), find_trainer{1}), caf::infinite,
                              await_outcome{});

  const caf::actor linked =
      spawn_function(system, [](caf::event_based_actor* own) -> caf::behavior {
        return {[own](const worker_actor& sent) { own->link_to(sent); }};
      });
  self->request(linked, caf::infinite, doomed).receive([] {}, [](const caf::error&) { FAIL(); });
  self->monitor(linked);
  second.reset();

  const auto check = [](const caf::error& cause) {
    EXPECT_THAT(error_of(cause).what(), HasSubstr("node b"));
  };
  self->receive([&](const caf::down_msg& down) { check(down.reason); });
  parked.receive([](job_outcome) { ADD_FAILURE(); }, check);
  EXPECT_THAT(error_of(await_down(doomed)).what(), HasSubstr("worker 1 is down: lost node b"));
  EXPECT_THAT(error_from([&] { status_of(doomed); }, error_kind::failure),
              HasSubstr("lost node b"));

  while (status_of(survivor).generation < 2) {
  }
  const auto moved = ask<worker_actor>(client->tracker(), find_worker{1});
  EXPECT_EQ(status_of(moved).node, "a");
  EXPECT_THAT(
      error_from([&] { ask<stub_actor>(client->tracker(), find_stub{1}); }, error_kind::failure),
      HasSubstr("goes on without node b"));
}

TEST_F(joined, a_far_handle_serves_whichever_actor_it_is_sent_to) {
  const auto job = host({.settings = {endless}});
  spawn_and_start(*job);
  const auto client = join();
  const auto far_worker = ask<worker_actor>(client->tracker(), find_worker{1});
  const caf::actor relay = spawn_function(system, [](caf::event_based_actor* own) -> caf::behavior {
    return {[own](const worker_actor& sent) { return own->delegate(sent, get_status{}); }};
  });
  EXPECT_EQ(ask<actor_status>(relay, far_worker).name, (actor_name{actor_role::worker, 1}));

  const auto ask_and_quit = [&](const caf::error& reason) {
    const caf::actor linked =
        spawn_function(system, [reason](caf::event_based_actor* own) -> caf::behavior {
          return {[own, reason](const worker_actor& sent) {
            own->link_to(sent);
            own->request(sent, caf::infinite, get_progress{})
                .then([own, reason](const worker_progress&) { own->quit(reason); });
          }};
        });
    self->send(linked, far_worker);
    self->wait_for(linked);
  };
  ask_and_quit({});
  ask_and_quit(caf::exit_reason::unhandled_exception);
  EXPECT_EQ(await_down(far_worker), caf::exit_reason::unhandled_exception);
  EXPECT_FALSE(outcome().finished);
}

TEST_F(joined, an_exit_reaches_the_job_unless_leaving_it_was_the_cause) {
  const auto job = host({.settings = {endless}});
  spawn_and_start(*job);
  auto client = join();
  const tracker_actor far_tracker = client->tracker();
  auto far_worker = ask<worker_actor>(far_tracker, find_worker{1});
  status_of(far_worker);
  // As an actor would that is linked to both, if it ran at once.
  far_tracker->attach_functor(
      [far_worker](const caf::error&) { caf::anon_send_exit(far_worker, caf::exit_reason::kill); });
  client = join();
  EXPECT_THAT(error_of(await_down(far_worker)).what(), HasSubstr("joined_job was destroyed"));
  reach(reach(1) + 50);

  far_worker = ask<worker_actor>(client->tracker(), find_worker{1});
  self->send_exit(far_worker, caf::exit_reason::user_shutdown);
  EXPECT_EQ(await_down(far_worker), caf::exit_reason::user_shutdown);
  EXPECT_FALSE(outcome().finished);
}

TEST_F(joined, a_hosted_job_drops_its_far_handles_before_its_actors_exit) {
  auto first = host({"a", apart()});
  const auto second = host({"b", apart()});
  spawn_and_start(*first);
  spawn_and_start(*second);
  const auto far_worker = ask<worker_actor>(tracker_handle, find_worker{1});
  self->monitor(tracker_handle);
  self->monitor(far_worker);
  first.reset();
  self->receive([&](const caf::down_msg& down) { EXPECT_EQ(down.source, far_worker.address()); });
}

TEST_F(joined, a_client_may_leave_only_so_many_requests_open) {
  const auto job = host({.settings = {endless}});
  spawn_and_start(*job);
  const auto client = join();
  const auto far_barrier = ask<barrier_actor>(client->tracker(), find_barrier{});
  caf::actor_addr departed;
  {
    const caf::scoped_actor brief(system);
    brief->send(far_barrier, await_steps{999'000'000});
    departed = brief->address();
  }
  const caf::scoped_actor other(system);
  for (std::size_t count = 0; count < 2 * most_open_questions; ++count)
    other->send(far_barrier, await_steps{999'000'000});
  EXPECT_FALSE(caf::actor_cast<caf::strong_actor_ptr>(departed)) << "its request keeps it alive";
  status_of(far_barrier);
  for (std::size_t count = 1; count < most_open_questions - 1; ++count)
    other->send(far_barrier, await_steps{999'000'000 + count});
  EXPECT_THAT(error_from([&] { status_of(far_barrier); }, error_kind::failure),
              HasSubstr("255 of this process's are unanswered"));
  EXPECT_EQ(status_of(join()->tracker()).state, actor_state::running);
  reach(reach(1) + 5);
}

TEST_F(joined, telemetry_counts_requests_and_clients) {
  const auto job = host({.settings = {endless, "cluster.nodes=1", "cluster.servers=1"}});
  spawn_and_start(*job);
  const auto expect_soon = [&](std::string_view name, const metric_labels& labels, double value) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (job->telemetry().sum(name, labels) != value) {
      ASSERT_TRUE(std::chrono::steady_clock::now() < deadline) << name << " is not " << value;
      reach(reach(1) + 1);
    }
  };
  auto client = join();
  for (const server_actor& each : {servers[0], ask<server_actor>(client->tracker(), find_server{})})
    ask<server_values>(each, get_values{"out.weight"});
  expect_soon("troupe_actor_messages_total", {{"role", "server"}, {"type", "get_values"}}, 2);
  expect_soon("troupe_actor_sent_bytes_total", {{"type", "server_values"}}, 2 * 400);
  expect_soon("troupe_actor_messages_total", {{"role", "tracker"}, {"type", "find_server"}}, 1);
  expect_soon("troupe_node_clients", {}, 1);
  client.reset();
  expect_soon("troupe_node_clients", {}, 0);
}

TEST_F(joined, needs_a_running_job_and_its_secret) {
  EXPECT_THAT(error_from([&] { join({.timeout = {}}); }, error_kind::failure),
              HasSubstr("no job is running there"));
  const auto job = host({.settings = {endless, "cluster.nodes=1"}});
  spawn_and_start(*job);
  join();
  std::filesystem::remove(folder / "run" / "run.secret");
  EXPECT_THAT(error_from([&] { join(); }), HasSubstr("does not hold the secret"));
}

TEST_F(joined, needs_a_certificate_if_the_job_has_tls) {
  make_certificates(folder / "ours", 1);
  make_certificates(folder / "theirs", 1);
  const auto job = host({.settings = {endless, "cluster.tls=" + (folder / "ours").string()}});
  spawn_and_start(*job);
  const auto client = join({.tls = folder / "ours"});
  EXPECT_EQ(status_of(ask<worker_actor>(client->tracker(), find_worker{1})).name.index, 1);
  EXPECT_THAT(error_from([&] { join(); }), HasSubstr("uses TLS"));
  EXPECT_THAT(error_from([&] { join({.tls = folder / "theirs"}); }), HasSubstr("certificate"));
}

}  // namespace
}  // namespace troupe::internal
