// A program's own actor system, with CAF's own scheduler, hosts whole nodes.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <set>

#include "actors/runtime/node_system.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/running_node.hpp"
#include "tests/support/record_totals.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/small_job.hpp"

namespace troupe::internal {
namespace {

struct host {
  caf::actor_system& system;
  shared_loop* loop = nullptr;
};

/// Trains with one node on each host, and returns what each role has done.
std::map<role, actor_record> train(const scratch_folder& folder, const std::string& name,
                                   const std::vector<host>& hosts) {
  node_setup setup{small_job(folder.path(),
                             {"cluster.workers=3", fmt::format("cluster.nodes={}", hosts.size())}),
                   folder / name};
  run_lock lock(setup.out.path());
  lock.label(setup.job->identity, false);
  const auto records = std::make_shared<record_totals>();
  std::vector<std::unique_ptr<running_node>> nodes;
  for (const host& where : hosts) {
    listener socket({"127.0.0.1", 0}, "test");
    setup.index = static_cast<node_index>(nodes.size());
    setup.advertised = socket.bound();
    if (nodes.empty())
      setup.tracker = socket.bound();
    nodes.push_back(std::make_unique<running_node>(where.system, where.loop, setup,
                                                   std::move(socket), std::nullopt, nullptr,
                                                   nullptr, records->sink()));
  }
  // The Tracker's node ends last, once the others have hung up.
  for (; !nodes.empty(); nodes.pop_back()) {
    const node_outcome outcome = nodes.back()->wait();
    EXPECT_EQ(outcome.how, ending::finished) << outcome.cause;
  }
  return records->totals();
}

TEST(running_node, all_actors_work_in_an_actor_system_of_the_programs_own) {
  const scratch_folder folder;
  caf::actor_system_config config;
  config.load<caf::io::middleman>();
  caf::actor_system system(config);

  const auto records = train(folder, "own", {{system}, {system}});

  for (const role kind : {role::worker, role::stub, role::server, role::barrier, role::collective})
    EXPECT_GE(records.at(kind).handled, 3 * 24) << role_names[static_cast<std::size_t>(kind)];
  EXPECT_GT(records.at(role::tracker).handled, 0);
  EXPECT_GT(records.at(role::trainer).handled, 0);
  EXPECT_GT(read_summary(folder / "own")->test->metric("accuracy"), 0.9);
  // Every actor has ended, or this would hang.
  system.await_all_actors_done();
}

TEST(running_node, the_threading_model_does_not_change_the_model) {
  const scratch_folder folder;
  std::set<std::string> models;
  for (const threading model :
       {threading::shared_loop, threading::caf_sharing, threading::caf_stealing}) {
    node_system first(model);
    node_system second(model);
    const std::string name = std::to_string(static_cast<int>(model));
    train(folder, name, {{first.actors(), first.loop()}, {second.actors(), second.loop()}});
    models.insert(contents_of(folder / name / run_files::model));
  }
  EXPECT_EQ(models.size(), 1);
  EXPECT_FALSE(models.contains(""));
}

}  // namespace
}  // namespace troupe::internal
