#include "tests/actors/runtime/links/fake_sockets.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// The test passes the bytes of one dial of the Tracker on itself, and keeps them.
class secret_links : public testing::Test {
 protected:
  static link_settings holding(node_index index, const std::optional<std::string>& secret) {
    return {.cluster = {.nodes = {{"head-name"}, {"w1"}}},
            .here = index,
            .job = {{"train.seed", "the-seed"}},
            .read_folder_id = [] { return "the-folder"; },
            .secret = {.read = [secret](std::uint64_t) { return secret; }}};
  }

  void converse(fake_process& dialler, fake_process& listener, const socket_ends& dialled = ends) {
    dialler.manager.dial(tracker_node, dialled.listener);
    const socket_id own = dialler.dials.back().first;
    const socket_id accepted = listener.manager.accepted(ends);
    dialler.ends[own] = listener.ends[accepted] = {};
    dialler.manager.connected(own, dialled);
    const auto pass = [](fake_process& from, socket_id out, fake_process& to, socket_id in) {
      from.manager.flush();
      const auto bytes =
          from.ends.contains(out) ? std::exchange(from.output(out), {}) : std::vector<char>{};
      to.manager.received(in, bytes);
      return std::string(bytes.begin(), bytes.end());
    };
    for (int round = 0; round < 4; ++round) {
      said += pass(dialler, own, listener, accepted);
      answered += pass(listener, accepted, dialler, own);
    }
  }

  void expect_nothing_told() const {
    for (const char* word : {"the-secret", "seed", "the-folder", "head-name"})
      EXPECT_THAT(said + answered, testing::Not(testing::HasSubstr(word)));
  }

  static inline const socket_ends ends{{"127.0.0.1", 40000}, {"127.0.0.1", 9000}};
  fake_process head{holding(0, "the-secret"), {}};
  fake_process member{holding(1, "the-secret"), {}};
  std::string said;
  std::string answered;
};

TEST_F(secret_links, admit_a_holder_without_sending_the_secret) {
  converse(member, head);
  EXPECT_THAT(head.events(), testing::ElementsAre("opened 1"));
  EXPECT_THAT(member.events(), testing::ElementsAre("opened 0"));
  EXPECT_THAT(said + answered, testing::Not(testing::HasSubstr("the-secret")));
}

TEST_F(secret_links, tell_a_dialler_without_it_nothing) {
  for (const std::optional<std::string>& secret :
       std::vector<std::optional<std::string>>{"another", "", std::nullopt}) {
    fake_process stranger(holding(1, secret), {});
    converse(stranger, head);
    EXPECT_THAT(stranger.events(),
                testing::ElementsAre("refused 0: it does not hold the run's secret"));
  }
  EXPECT_THAT(head.events(), testing::IsEmpty());
  expect_nothing_told();
}

TEST_F(secret_links, tell_a_listener_without_it_nothing) {
  fake_process stranger(holding(0, "another"), {});
  converse(member, stranger);
  EXPECT_THAT(member.events(), testing::ElementsAre(testing::StartsWith("refused 0")));
  expect_nothing_told();
}

TEST_F(secret_links, take_no_answers_from_an_earlier_connection) {
  converse(member, head);
  fake_process other_head(holding(0, "the-secret"), {});
  const socket_id accepted = other_head.manager.accepted(ends);
  other_head.ends[accepted] = {};
  other_head.manager.received(accepted, said);
  EXPECT_THAT(other_head.events(), testing::IsEmpty());

  fake_process other_member(holding(1, "the-secret"), {});
  other_member.manager.dial(tracker_node, ends.listener);
  const socket_id own = other_member.dials.back().first;
  other_member.ends[own] = {};
  other_member.manager.connected(own, ends);
  other_member.manager.received(own, answered);
  EXPECT_THAT(other_member.events(),
              testing::ElementsAre(
                  "refused 0: what listens at that address does not hold the run's secret"));
}

TEST_F(secret_links, pass_through_another_connection_only_with_permission) {
  const socket_ends forwarder{ends.dialler, {"127.0.0.1", 9001}};
  // This one took the dial at the Tracker's own port, and then gave that up.
  const socket_ends predecessor{{"127.0.0.1", 40001}, ends.listener};
  for (const socket_ends& dialled : {forwarder, predecessor}) {
    converse(member, head, dialled);
    EXPECT_THAT(member.events(),
                testing::ElementsAre(testing::HasSubstr("another address or port")));
  }
  expect_nothing_told();
  link_settings lenient = holding(0, "the-secret");
  lenient.cluster.insecure = true;
  fake_process forwarded(lenient, {});
  converse(member, forwarded, forwarder);
  EXPECT_THAT(member.events(), testing::ElementsAre("opened 0"));
}

TEST_F(secret_links, take_no_greeting_before_a_proof) {
  frame_stream stream;
  stream.queue(frame::greeting{{{"train.seed", "the-seed"}}, "the-folder", 1, 0, 99});
  head.manager.received(head.accept_stranger(), output_of(stream));
  EXPECT_THAT(head.ends, testing::IsEmpty());
  EXPECT_THAT(head.events(), testing::IsEmpty());
}

}  // namespace
}  // namespace troupe::internal
