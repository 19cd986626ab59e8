#include "actors/stub/stub.hpp"

#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

/// The job has one bucket, and starts at step 5.
class stub_exchange : public testing::Test {
 protected:
  void start(std::vector<std::string> settings, const std::vector<std::uint32_t>& ranks,
             placement actors = {}, node_index here = 0) {
    setup = small_setup(folder, std::move(settings), ranks);
    setup.actors = std::move(actors);
    setup.here = here;
    setup.start.step = 5;
    logic = layout().uses_ring ? make_ring_stub(setup, compute_thread)
                               : make_server_stub(setup, compute_thread);
    context.emplace(*logic);
  }

  template <class Message>
  void tell(actor_address from, Message body) {
    static_cast<handler<Message>&>(*logic).on(from, std::move(body));
  }

  const plan& layout() const { return setup.job->layout; }
  std::size_t bucket_size() const { return layout().buckets.at(0).count; }

  /// Each element is its place in the bucket, plus `base`.
  payload counting(range elements, float base = 0) const {
    payload values = filled(setup, elements.count, 0);
    for (std::size_t index = 0; index < elements.count; ++index)
      values.writable<float>()[index] = base + static_cast<float>(elements.first + index);
    return values;
  }

  void reply(std::uint32_t index, std::uint64_t version, float base = 0) {
    const slice& part = layout().slices.at(index);
    tell(server_at{part.server},
         message::slice_values{index, version, counting(part.elements, base)});
  }

  void reply_all(std::uint64_t version, float base = 0) {
    for (auto index = static_cast<std::uint32_t>(layout().slices.size()); index-- > 0;)
      reply(index, version, base);
  }

  void push(std::uint32_t rank, float gradient) {
    tell(worker_at{rank}, message::push{0, 5, filled(setup, bucket_size(), gradient)});
  }

  scratch_folder folder;
  training_setup setup;
  named_executor compute_thread;
  std::shared_ptr<stub> logic;
  std::optional<fake_context> context;
};

TEST_F(stub_exchange, servers_are_asked_once_for_all_local_workers) {
  start({"cluster.workers=3", "cluster.servers=2"}, {0, 1, 2});
  tell(worker_at{0}, message::fetch{0, 5});
  tell(worker_at{1}, message::fetch{0, 5});
  const auto gets = context->take<message::get>();
  ASSERT_EQ(gets.size(), layout().slices.size());
  for (const auto& request : gets) {
    EXPECT_EQ(request.to.index, layout().slices.at(request.slice).server);
    EXPECT_EQ(request.version, 5U);
  }
  reply(0, 5);
  EXPECT_TRUE(context->sent.empty());
  EXPECT_EQ(wait_of(*logic), "step 5: no values from server 1");
  reply_all(5);
  tell(worker_at{2}, message::fetch{0, 5});
  const auto answers = context->take<message::bucket_values>();
  ASSERT_THAT(receivers(answers), ElementsAre(0, 1, 2));
  EXPECT_EQ(floats_of(answers[0].values), floats_of(counting({0, bucket_size()})));
  EXPECT_EQ(answers[0].values.header(), answers[2].values.header());
  EXPECT_TRUE(context->sent.empty());
  EXPECT_EQ(wait_of(*logic), "nobody");
}

TEST_F(stub_exchange, servers_get_the_sums_of_whole_subtrees_only) {
  start({"cluster.workers=5", "cluster.servers=2"}, {1, 2, 3});
  const auto expect_share = [&](range ranks, float sum) {
    context->run_all();
    const auto shares = context->take<message::update>();
    ASSERT_EQ(shares.size(), layout().slices.size());
    for (const auto& share : shares) {
      const slice& part = layout().slices.at(share.slice);
      EXPECT_EQ(share.to.index, part.server);
      EXPECT_EQ(share.step, 5U);
      EXPECT_EQ(share.ranks, ranks);
      EXPECT_EQ(floats_of(share.gradient), std::vector<float>(part.elements.count, sum));
    }
  };
  push(3, 4);
  EXPECT_TRUE(context->sent.empty());
  push(1, 1);
  expect_share({1, 1}, 1);
  push(2, 2);
  expect_share({2, 2}, 6);
}

TEST_F(stub_exchange, servers_get_a_sum_along_the_tree_and_not_by_arrival) {
  // Only a large sum is worth handing to the compute thread.
  for (const int units : {4, 400}) {
    start(
        {"cluster.workers=3", "cluster.servers=1", fmt::format("model.layers[1].units={}", units)},
        {0, 1, 2});
    push(2, 1);
    push(1, -1e30F);
    push(0, 1e30F);
    EXPECT_EQ(context->has_tasks(), units == 400);
    context->run_all();
    EXPECT_THAT(floats_of(context->take<message::update>().at(0).gradient), Each(1));
  }
}

TEST_F(stub_exchange, servers_replies_park_until_fetched_and_stale_ones_are_dropped) {
  start({"cluster.workers=3", "cluster.servers=2"}, {2});
  tell(worker_at{2}, message::fetch{0, 5});
  reply_all(5);
  const auto old = context->take_one<message::bucket_values>();
  tell(worker_at{2}, message::push{0, 5, counting({0, bucket_size()})});
  for (const auto& share : context->take<message::update>())
    EXPECT_EQ(floats_of(share.gradient),
              floats_of(counting(layout().slices[share.slice].elements)));
  context->sent.clear();
  reply_all(5);
  reply_all(6, 0.5F);
  EXPECT_TRUE(context->sent.empty());
  // Each test batch fetches the same version again.
  for (int batch = 0; batch < 2; ++batch) {
    tell(worker_at{2}, message::fetch{0, 6});
    EXPECT_EQ(floats_of(context->take_one<message::bucket_values>().values),
              floats_of(counting({0, bucket_size()}, 0.5F)));
  }
  EXPECT_EQ(floats_of(old.values), floats_of(counting({0, bucket_size()})));
}

TEST_F(stub_exchange, groups_that_share_parameters_read_the_newest_copy) {
  for (const bool shares : {false, true}) {
    start({"cluster.worker_groups=2", fmt::format("cluster.share_parameters={}", shares)}, {0, 1});
    for (const std::uint32_t group : {0, 1}) {
      tell(worker_at{group}, message::fetch{0, 5});
      for (std::uint32_t index = 0; index < layout().slices.size(); ++index)
        tell(server_at{0},
             message::slice_values{
                 index, 5, counting(layout().slices[index].elements, static_cast<float>(group)),
                 group});
    }
    tell(worker_at{0}, message::fetch{0, 5});
    const auto answers = context->take<message::bucket_values>();
    ASSERT_THAT(receivers(answers), ElementsAre(0, 1, 0));
    EXPECT_EQ(answers[2].values.header(), answers[shares ? 1 : 0].values.header());
  }
}

TEST_F(stub_exchange, factors_go_once_to_each_node_and_slices_come_back_uncopied) {
  start({"cluster.workers=4", "model.layers[1].units=2700"}, {2, 3}, {.servers = {0, 0, 1, 1}}, 1);
  tell(worker_at{3}, message::push{0, 5, {}});
  EXPECT_TRUE(context->sent.empty());
  push(2, 1);
  const auto sent = context->take<message::factors>();
  ASSERT_THAT(receivers(sent), ElementsAre(0, 2));
  EXPECT_EQ(sent[0].stub, 1U);
  EXPECT_EQ(sent[0].first_rank, 2U);
  ASSERT_EQ(sent[0].by_rank.size(), 2U);
  EXPECT_TRUE(!sent[0].by_rank[0].empty() && sent[0].by_rank[1].empty());

  std::vector<payload> written;
  for (std::uint32_t index = 0; index < 4; ++index) {
    written.push_back(counting(layout().slices[index].elements));
    tell(server_at{index}, message::slice_values{index, 6, written.back()});
  }
  for (const std::uint32_t rank : {2, 3}) {
    tell(worker_at{rank}, message::fetch{0, 6});
    const auto values = context->take_one<message::bucket_values>();
    EXPECT_TRUE(std::ranges::equal(values.slices, written, {}, &payload::header, &payload::header));
  }
}

TEST_F(stub_exchange, ring_scatters_to_the_ranks_server_and_gathers_its_reply) {
  start({"cluster.workers=3"}, {1});
  const range own = ring_segment(bucket_size(), 3, 1);
  const auto expect_gather = [&](std::uint64_t version) {
    EXPECT_EQ(wait_of(*logic), "step 5: no values from server 1");
    reply(1, version);
    EXPECT_EQ(wait_of(*logic), "nobody");
    const auto gather = context->take_one<message::collective_call>();
    EXPECT_EQ(gather.to, actor_address(collective_at{1}));
    EXPECT_EQ(gather.signature,
              (call_signature{.kind = collective_kind::allgather, .count = bucket_size()}));
    EXPECT_EQ(floats_of(gather.buffer.part<float>(own)), floats_of(counting(own)));
    tell(collective_at{1}, message::collective_result{gather.id, gather.buffer});
    const auto values = context->take_one<message::bucket_values>();
    EXPECT_EQ(values.version, version);
    EXPECT_EQ(values.values.header(), gather.buffer.header());
    return gather.id;
  };
  tell(worker_at{1}, message::fetch{0, 5});
  EXPECT_EQ(context->take_one<message::get>().to, actor_address(server_at{1}));
  const call_id first_gather = expect_gather(5);

  push(1, 1);
  tell(worker_at{1}, message::fetch{0, 6});
  const auto scatter = context->take_one<message::collective_call>();
  EXPECT_EQ(scatter.signature.kind, collective_kind::reduce_scatter);
  EXPECT_NE(scatter.id, first_gather);
  tell(collective_at{1}, message::collective_result{scatter.id, counting({0, bucket_size()})});
  const auto share = context->take_one<message::update>();
  EXPECT_EQ(share.to, actor_address(server_at{1}));
  EXPECT_EQ(share.ranks, (range{0, 3}));
  EXPECT_EQ(floats_of(share.gradient), floats_of(counting(own)));
  EXPECT_EQ(expect_gather(6).step, 6U);
  EXPECT_TRUE(context->sent.empty());
}

TEST_F(stub_exchange, ring_rank_without_a_segment_takes_part_but_asks_no_server) {
  start({"cluster.workers=50"}, {49});
  ASSERT_EQ(layout().slices.size(), 49U);
  tell(worker_at{49}, message::fetch{0, 5});
  EXPECT_EQ(context->take_one<message::collective_call>().signature.kind,
            collective_kind::allgather);
  push(49, 1);
  const auto scatter = context->take_one<message::collective_call>();
  tell(collective_at{49}, message::collective_result{scatter.id, scatter.buffer});
  const auto gather = context->take_one<message::collective_call>();
  EXPECT_EQ(gather.id.step, 6U);
  EXPECT_EQ(gather.buffer.view<float>().size(), bucket_size());
  EXPECT_THAT(context->take<message::update>(), IsEmpty());
  EXPECT_THAT(context->take<message::get>(), IsEmpty());
}

}  // namespace
}  // namespace troupe::internal
