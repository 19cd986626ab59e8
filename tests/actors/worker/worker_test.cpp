#include "actors/worker/worker.hpp"

#include <limits>

#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class one_worker : public testing::Test {
 protected:
  void start(std::vector<std::string> settings = {}, std::uint32_t rank = 0,
             std::uint64_t step = 0) {
    setup = small_setup(folder, std::move(settings));
    setup.start.step = step;
    logic.emplace(setup, rank, compute_thread);
    context.emplace(*logic);
    logic->on(trainer_at{0}, message::load{});
    context->run_all();
    context->take_one<message::loaded>();
    EXPECT_EQ(wait_of(*logic), "nobody");
    logic->on(trainer_at{0}, message::run{});
  }

  void answer(const message::fetch& request, float value = 0.01F) {
    const plan& layout = setup.job->layout;
    const bucket& whole = layout.buckets.at(request.bucket);
    message::bucket_values reply{request.bucket, request.version};
    if (!whole.factored)
      reply.values = filled(setup, whole.count, value);
    for (std::size_t index = whole.slices.first; whole.factored && index < whole.slices.end();
         ++index)
      reply.slices.push_back(filled(setup, layout.slices[index].elements.count, value));
    logic->on(stub_at{0}, std::move(reply));
  }

  /// Plays the Stub until the Worker can go no further, and returns the rounds that it arrived at.
  std::vector<std::uint64_t> serve() {
    for (auto requests = context->take<message::fetch>(); !requests.empty();
         requests = context->take<message::fetch>()) {
      for (const auto& request : requests) {
        versions_fetched.push_back(request.version);
        answer(request);
      }
      context->run_all();
    }
    std::vector<std::uint64_t> rounds;
    arrivals = context->take<message::arrive>();
    rounds.reserve(arrivals.size());
    for (const auto& arrival : arrivals)
      rounds.push_back(arrival.round);
    return rounds;
  }

  scratch_folder folder;
  training_setup setup;
  named_executor compute_thread;
  std::optional<worker> logic;
  std::optional<fake_context> context;
  std::vector<addressed<message::arrive>> arrivals;
  std::vector<std::uint64_t> versions_fetched;
};

/// So wide that each of the two layers fills a bucket.
constexpr const char* two_buckets = "model.layers[1].units=16400";

TEST_F(one_worker, pushes_a_gradient_before_backward_has_ended) {
  start({two_buckets});
  for (const auto& request : context->take<message::fetch>())
    answer(request);
  while (context->sent.empty())
    ASSERT_TRUE(context->run_next());
  const auto early = context->take_one<message::push>();
  EXPECT_EQ(early.bucket, 1U);
  EXPECT_EQ(early.gradient.view<float>().size(), setup.job->layout.buckets[1].count);
  EXPECT_TRUE(early.gradient.unique());
  ASSERT_TRUE(context->run_next());
  EXPECT_EQ(context->take_one<message::push>().bucket, 0U);
  context->run_all();
  EXPECT_EQ(context->take_one<message::arrive>().totals.rows, 16);
}

TEST_F(one_worker, computes_a_layer_as_soon_as_its_own_values_are_there) {
  start({two_buckets});
  const auto requests = context->take<message::fetch>();
  ASSERT_EQ(requests.size(), 2U);
  context->run_all();
  answer(requests[0]);
  EXPECT_TRUE(context->has_tasks());
  EXPECT_EQ(wait_of(*logic), "nobody");
  context->run_all();
  EXPECT_TRUE(context->sent.empty());
  EXPECT_EQ(wait_of(*logic), "step 0: no values from stub 0");
}

TEST_F(one_worker, runs_no_further_ahead_of_the_barrier_than_its_lead) {
  start({}, 0, 10);
  EXPECT_THAT(serve(), ElementsAre(10));
  EXPECT_EQ(versions_fetched.front(), 10U);
  logic->on(the_barrier, message::release{10});
  EXPECT_EQ(serve().size(), round_lead);
  EXPECT_EQ(wait_of(*logic), fmt::format("step {}: no release from barrier 0", 11 + round_lead));
  logic->on(the_barrier, message::release{11});
  EXPECT_THAT(serve(), ElementsAre(11 + round_lead));
}

TEST_F(one_worker, completes_at_the_halt_round) {
  start();
  serve();
  logic->on(the_barrier, message::release{0, round_lead});
  logic->on(the_barrier, message::release{1, round_lead});
  EXPECT_THAT(serve(), ElementsAre(1, 2));
  EXPECT_EQ(context->take<message::complete>().size(), 1U);
  EXPECT_EQ(wait_of(*logic), "nobody");
}

TEST_F(one_worker, without_rows_pushes_a_gradient_of_zeros) {
  start({"cluster.workers=3", "train.batch_size=2"}, 2);
  // The pool's free buffers then hold something other than zeros.
  const std::size_t count = setup.job->layout.buckets[0].count;
  std::vector<payload>{filled(setup, count, 7), filled(setup, count, 7)}.clear();
  serve();
  EXPECT_EQ(arrivals.at(0).totals.rows, 0);
  EXPECT_EQ(floats_of(context->take<message::push>().at(0).gradient), std::vector<float>(count, 0));
}

TEST_F(one_worker, tests_the_last_version) {
  start({"cluster.workers=2"}, 1, 24);
  ASSERT_THAT(serve(), ElementsAre(24));
  logic->on(the_barrier, message::release{24});
  ASSERT_THAT(serve(), ElementsAre(25, 26));
  EXPECT_THAT(versions_fetched, Each(24));
  EXPECT_EQ(arrivals[0].kind, round_kind::receive);
  EXPECT_THAT(context->take<message::push>(), IsEmpty());
  EXPECT_EQ(arrivals[1].totals.rows, 4);
  EXPECT_EQ(context->take<message::complete>().size(), 1U);
}

TEST_F(one_worker, names_the_step_and_layer_of_a_loss_that_is_not_finite) {
  start({}, 0, 3);
  answer(context->take_one<message::fetch>(), std::numeric_limits<float>::max());
  EXPECT_THAT(error_from([&] { context->run_all(); }, error_kind::failure),
              AllOf(HasSubstr("step 3: the loss is not finite"), HasSubstr("layer hidden")));
  EXPECT_TRUE(context->sent.empty());
}

}  // namespace
}  // namespace troupe::internal
