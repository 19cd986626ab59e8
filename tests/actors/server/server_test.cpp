#include "actors/server/server.hpp"

#include <cmath>
#include <limits>

#include "learning/storage/checkpoint_store.hpp"
#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* plain_sgd = R"(train.optimizer={"type": "sgd", "lr": 1})";

/// The only Server of three Workers. Its slices are the four parameters, in order.
class one_server : public testing::Test {
 protected:
  void start(std::vector<std::string> settings = {}) {
    settings.insert(settings.begin(), {"cluster.workers=3", "cluster.servers=1"});
    setup = small_setup(folder, std::move(settings));
    store.begin_generation();
    logic.emplace(setup, 0, compute_thread, storage);
    context.emplace(*logic);
  }

  void load() {
    logic->on(trainer_at{0}, message::load{});
    context->run_all();
    context->take_one<message::loaded>();
  }

  std::size_t size_of(std::uint32_t index) const {
    return setup.job->layout.slices.at(index).elements.count;
  }

  /// Creates slice 1 alone, full of 10, with state of 0.
  void add_slice(std::uint64_t version = 0) {
    slice_version content{version, 0, filled(setup, size_of(1), 10)};
    for (std::size_t count = setup.job->update_rule->state_names().size(); count > 0; --count)
      content.state.push_back(filled(setup, size_of(1), 0));
    logic->add_slice(1, std::move(content));
  }

  /// From the Stub whose node is the share's first rank.
  void share(std::uint64_t step, range ranks, float gradient, std::uint32_t index = 1) {
    logic->on(stub_at{static_cast<std::uint32_t>(ranks.first)},
              message::update{index, step, ranks, filled(setup, size_of(index), gradient)});
  }

  void whole_step(std::uint64_t step) {
    for (std::uint32_t index = 0; index < 4; ++index)
      share(step, {0, 3}, 0.5F + static_cast<float>(step), index);
    context->run_all(&compute_thread);
  }

  std::vector<float> values_at(std::uint64_t version) {
    context->take<message::slice_values>();
    logic->on(stub_at{9}, message::get{1, version});
    const auto reply = context->take_one<message::slice_values>();
    EXPECT_EQ(reply.version, version);
    return floats_of(reply.values);
  }

  scratch_folder folder;
  checkpoint_store store{folder.path(), {}};
  training_setup setup;
  named_executor compute_thread;
  named_executor storage;
  std::optional<server> logic;
  std::optional<fake_context> context;
};

TEST_F(one_server, loads_the_initial_values) {
  start();
  load();
  std::vector<float> initial(size_of(1));
  setup.job->initial.read(1, 0, initial);
  EXPECT_EQ(values_at(0), initial);
}

TEST_F(one_server, answers_a_get_once_the_version_is_reached) {
  start({plain_sgd});
  add_slice(7);
  logic->on(stub_at{4}, message::get{1, 3});
  EXPECT_EQ(context->take_one<message::slice_values>().version, 7U);
  logic->on(stub_at{4}, message::get{1, 8});
  logic->on(stub_at{5}, message::get{1, 9});
  EXPECT_TRUE(context->sent.empty());
  share(7, {0, 3}, 1);
  logic->on(stub_at{6}, message::get{1, 7});
  context->run_all();
  const auto replies = context->take<message::slice_values>();
  EXPECT_THAT(receivers(replies), testing::UnorderedElementsAre(0, 4, 6));
  for (const auto& reply : replies) {
    EXPECT_EQ(reply.version, 8U);
    EXPECT_THAT(floats_of(reply.values), Each(9));
  }
}

TEST_F(one_server, applies_a_step_once_however_often_its_shares_come) {
  start({plain_sgd});
  add_slice();
  share(0, {0, 2}, 1);
  share(0, {0, 2}, 1);
  EXPECT_FALSE(context->has_tasks());
  share(0, {2, 1}, 2);
  share(0, {2, 1}, 2);
  logic->on(the_barrier, message::pour{0, 3});
  context->run_all();
  EXPECT_THAT(receivers(context->take<message::slice_values>()), ElementsAre(0, 2));
  share(0, {0, 2}, 1);
  share(0, {2, 1}, 2);
  EXPECT_FALSE(context->has_tasks());
  EXPECT_THAT(values_at(1), Each(7));
  EXPECT_EQ(context->take_one<message::poured>().step, 0U);
}

TEST_F(one_server, adds_shares_along_the_tree_and_not_as_they_arrive) {
  start({plain_sgd});
  add_slice();
  share(0, {2, 1}, 1);
  share(0, {1, 1}, -1e30F);
  share(0, {0, 1}, 1e30F);
  context->run_all();
  EXPECT_THAT(values_at(1), Each(9));
}

TEST_F(one_server, keeps_a_later_steps_shares_apart) {
  start({plain_sgd});
  add_slice();
  share(1, {0, 3}, 4);
  EXPECT_FALSE(context->has_tasks());
  share(0, {0, 3}, 1);
  ASSERT_TRUE(context->run_next());
  EXPECT_THAT(floats_of(context->take_one<message::slice_values>().values), Each(9));
  context->run_all();
  EXPECT_THAT(values_at(2), Each(5));
}

TEST_F(one_server, a_pour_waits_for_the_shares_that_it_overtook) {
  start({plain_sgd});
  add_slice();
  share(0, {0, 1}, 1);
  logic->on(the_barrier, message::pour{0, 2});
  EXPECT_FALSE(context->has_tasks());
  EXPECT_EQ(wait_of(*logic), "step 0: no gradient from worker 1, worker 2");
  share(0, {2, 1}, 2);
  EXPECT_THAT(context->take<message::poured>(), IsEmpty());
  context->run_all();
  EXPECT_EQ(context->take_one<message::poured>().step, 0U);
  EXPECT_THAT(values_at(1), Each(7));
  EXPECT_EQ(wait_of(*logic), "nobody");
}

TEST_F(one_server, adam_does_not_move_if_nothing_was_accumulated) {
  start();
  add_slice();
  share(0, {0, 3}, 1);
  context->run_all();
  const std::vector<float> before = values_at(1);
  EXPECT_THAT(before, Each(testing::FloatEq(9.98F)));
  logic->on(the_barrier, message::pour{1, 0});
  context->run_all();
  EXPECT_EQ(context->take_one<message::poured>().step, 1U);
  EXPECT_EQ(values_at(2), before);
  // With a constant gradient Adam moves by its rate, but only if its count of updates is right.
  share(2, {0, 3}, 1);
  context->run_all();
  EXPECT_THAT(values_at(3), Each(testing::FloatEq(9.96F)));
}

TEST_F(one_server, refuses_what_cannot_be_part_of_the_job) {
  start();
  add_slice();
  const auto refusal = [](auto action) { return error_from(action, error_kind::failure); };
  EXPECT_THAT(refusal([&] { add_slice(); }), HasSubstr("slice 1 twice"));
  EXPECT_THAT(refusal([&] { share(0, {0, 3}, 1, 2); }), HasSubstr("which it does not have"));
  EXPECT_THAT(refusal([&] { share(0, {1, 2}, 1); }), HasSubstr("2 ranks from 1 on"));
  const message::update too_short{1, 0, {0, 1}, filled(setup, 3, 0)};
  EXPECT_THAT(refusal([&] { logic->on(stub_at{0}, too_short); }), HasSubstr("12 bytes"));
  share(0, {0, 2}, 1);
  EXPECT_THAT(refusal([&] { share(0, {1, 1}, 1); }), HasSubstr("rank 1 in two different sums"));
}

TEST_F(one_server, names_the_step_and_layer_that_is_not_finite) {
  // With one Worker, one slice holds every parameter.
  start({"cluster.workers=1"});
  load();
  share(0, {0, 1}, 1, 0);
  context->run_all();
  context->sent.clear();
  payload gradient = filled(setup, size_of(0), 1);
  gradient.writable<float>()[setup.job->layout.slices[0].pieces.at(2).offset] =
      std::numeric_limits<float>::quiet_NaN();
  logic->on(stub_at{0}, message::update{0, 1, {0, 1}, gradient});
  EXPECT_THAT(error_from([&] { context->run_all(); }, error_kind::failure),
              AllOf(HasSubstr("step 1:"), HasSubstr("layer out (out.weight) is not finite")));
  EXPECT_TRUE(context->sent.empty());
}

TEST_F(one_server, saves_a_pinned_version_unchanged_by_later_updates) {
  start();
  load();
  logic->on(the_barrier, message::save{1});
  whole_step(0);
  const std::vector<float> pinned = values_at(1);
  whole_step(1);
  whole_step(2);
  const std::vector<float> later = values_at(3);
  EXPECT_THAT(context->take<message::shard_saved>(), IsEmpty());
  context->run_all(&storage);
  const auto saved = context->take_one<message::shard_saved>();
  EXPECT_EQ(saved.version, 1U);
  store.commit({{.step = 1, .updates = 1}, {}, {saved.shard}});

  // A new Server only repeats the later steps exactly if the optimizer's state was pinned too.
  setup.start = {1, true};
  logic.emplace(setup, 0, compute_thread, storage);
  context.emplace(*logic);
  load();
  EXPECT_EQ(values_at(1), pinned);
  whole_step(1);
  whole_step(2);
  EXPECT_EQ(values_at(3), later);
}

TEST_F(one_server, saves_at_once_if_it_has_the_version_and_fails_if_it_is_past_it) {
  start();
  add_slice(4);
  logic->on(the_barrier, message::save{4});
  context->run_all();
  EXPECT_EQ(context->take_one<message::shard_saved>().shard.runs.size(), 3U);
  share(4, {0, 3}, 1);
  EXPECT_THAT(error_from([&] { logic->on(the_barrier, message::save{4}); }, error_kind::failure),
              HasSubstr("too late"));
}

TEST_F(one_server, lets_no_gradient_overtake_the_save_that_follows_a_measurement) {
  start({plain_sgd, "train.test.every=4"});
  add_slice(4);
  share(4, {0, 3}, 1);
  logic->on(the_barrier, message::save{4});
  logic->on(the_barrier, message::pour{4, 3});
  context->run_all();
  EXPECT_EQ(context->take_one<message::shard_saved>().updates, 0U);
  EXPECT_THAT(values_at(5), Each(9));
}

TEST_F(one_server, measures_a_whole_gradient_and_applies_it_only_when_poured) {
  start({plain_sgd, R"(train.clip={"norm": 1})"});
  add_slice();
  share(0, {0, 2}, 1);
  logic->on(the_barrier, message::measure_gradient{0});
  EXPECT_FALSE(context->has_tasks());
  EXPECT_EQ(wait_of(*logic), "step 0: no gradient from worker 2");
  share(0, {2, 1}, 2);
  context->run_all();
  const auto measured = context->take_one<message::gradient_squares>();
  EXPECT_DOUBLE_EQ(measured.squares.view<square_sum>().front().norm(),
                   3 * std::sqrt(static_cast<double>(size_of(1))));
  EXPECT_THAT(values_at(0), Each(10));
  logic->on(the_barrier, message::pour{0, 3, 0, 3});
  context->run_all();
  EXPECT_THAT(values_at(1), Each(testing::FloatEq(9)));
}

TEST_F(one_server, without_slices_still_confirms_and_saves) {
  start();
  logic->on(the_barrier, message::pour{0, 3});
  logic->on(the_barrier, message::save{1});
  context->run_all();
  EXPECT_EQ(context->take_one<message::poured>().step, 0U);
  EXPECT_THAT(context->take_one<message::shard_saved>().shard.runs, IsEmpty());
}

TEST_F(one_server, of_an_old_generation_cannot_save) {
  start();
  add_slice();
  store.begin_generation();
  logic->on(the_barrier, message::save{0});
  EXPECT_THAT(error_from([&] { context->run_all(); }, error_kind::failure),
              HasSubstr("cannot write the checkpoint of step 0"));
}

}  // namespace
}  // namespace troupe::internal
