#include "actors/runtime/links/certificates.hpp"
#include "library/ranks/world_secret.hpp"
#include "tests/actors/runtime/links/fake_sockets.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// The test passes the bytes of one dial of the Tracker on by hand, and keeps them.
class secret_links : public testing::Test {
 protected:
  static link_settings holding(node_index index, const std::optional<std::string>& secret) {
    return {.cluster = {.nodes = {{"head-name"}, {"w1"}}},
            .here = index,
            .job = {{"train.seed", "the-seed"}},
            .read_folder_id = [] { return "the-folder"; },
            .secret = {.read = [secret](std::uint64_t) { return secret; }}};
  }

  void converse(station& dialler, station& listener, const socket_ends& dialled = ends) {
    dialler.manager.dial(tracker_node, dialled.listener);
    const socket_id own = dialler.dials.back().first;
    const socket_id accepted = listener.manager.accepted(ends);
    dialler.ends[own] = listener.ends[accepted] = {};
    dialler.manager.connected(own, dialled);
    const auto pass = [](station& from, socket_id out, station& to, socket_id in) {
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
  station head{holding(0, "the-secret"), {}};
  station member{holding(1, "the-secret"), {}};
  std::string said;
  std::string answered;
};

TEST_F(secret_links, admit_a_holder_without_sending_the_secret) {
  converse(member, head);
  EXPECT_THAT(head.news(), testing::ElementsAre("opened 1"));
  EXPECT_THAT(member.news(), testing::ElementsAre("opened 0"));
  EXPECT_THAT(said + answered, testing::Not(testing::HasSubstr("the-secret")));
}

TEST_F(secret_links, tell_a_dialler_without_it_nothing) {
  for (const std::optional<std::string>& secret :
       std::vector<std::optional<std::string>>{"another", "", std::nullopt}) {
    station stranger(holding(1, secret), {});
    converse(stranger, head);
    EXPECT_THAT(stranger.news(),
                testing::ElementsAre("refused 0: it does not hold the run's secret"));
  }
  EXPECT_THAT(head.news(), testing::IsEmpty());
  expect_nothing_told();
}

TEST_F(secret_links, tell_a_listener_without_it_nothing) {
  station stranger(holding(0, "another"), {});
  converse(member, stranger);
  EXPECT_THAT(member.news(), testing::ElementsAre(testing::StartsWith("refused 0")));
  expect_nothing_told();
}

TEST_F(secret_links, take_no_answers_from_an_earlier_connection) {
  converse(member, head);
  station other_head(holding(0, "the-secret"), {});
  const socket_id accepted = other_head.manager.accepted(ends);
  other_head.ends[accepted] = {};
  other_head.manager.received(accepted, said);
  EXPECT_THAT(other_head.news(), testing::IsEmpty());

  station other_member(holding(1, "the-secret"), {});
  other_member.manager.dial(tracker_node, ends.listener);
  const socket_id own = other_member.dials.back().first;
  other_member.ends[own] = {};
  other_member.manager.connected(own, ends);
  other_member.manager.received(own, answered);
  EXPECT_THAT(other_member.news(),
              testing::ElementsAre(
                  "refused 0: what listens at that address does not hold the run's secret"));
}

TEST_F(secret_links, pass_through_another_connection_only_with_permission) {
  const socket_ends forwarder{ends.dialler, {"127.0.0.1", 9001}};
  // This one took the dial at the Tracker's own port, and then gave that up.
  const socket_ends predecessor{{"127.0.0.1", 40001}, ends.listener};
  for (const socket_ends& dialled : {forwarder, predecessor}) {
    converse(member, head, dialled);
    EXPECT_THAT(member.news(), testing::ElementsAre(testing::HasSubstr("another address or port")));
  }
  expect_nothing_told();
  link_settings lenient = holding(0, "the-secret");
  lenient.cluster.insecure = true;
  station forwarded(lenient, {});
  converse(member, forwarded, forwarder);
  EXPECT_THAT(member.news(), testing::ElementsAre("opened 0"));
}

TEST_F(secret_links, take_no_greeting_before_a_proof) {
  frame_stream stream;
  stream.queue(frame::greeting{{{"train.seed", "the-seed"}}, "the-folder", 1, 0, 99});
  std::vector<char> bytes;
  stream.write_to(bytes, SIZE_MAX);
  head.manager.received(head.accept_stranger(), bytes);
  EXPECT_THAT(head.ends, testing::IsEmpty());
  EXPECT_THAT(head.news(), testing::IsEmpty());
}

TEST(world_secret, is_read_only_from_a_private_file_that_ends_with_it) {
  const secret_source rank = secret_for_rank({});
  std::optional<world_secret> secret(std::in_place, communicator_options{});
  const secret_source tracker = secret->for_tracker();
  const world_secret next({});
  EXPECT_EQ(rank.read(tracker.name).value(), tracker.read(tracker.name).value());
  EXPECT_NE(rank.read(tracker.name), rank.read(next.for_tracker().name));
  const std::filesystem::path file = fmt::format("/tmp/troupe-secret-{:016x}", tracker.name);
  std::filesystem::permissions(file, std::filesystem::perms{0644});
  EXPECT_FALSE(rank.read(tracker.name));
  secret.reset();
  EXPECT_FALSE(std::filesystem::exists(file));
  // Anyone can claim to be a Tracker that has no secret.
  EXPECT_FALSE(rank.read(0));
  EXPECT_EQ(secret_for_rank({.insecure = true}).read(0), "");
}

TEST(tls_channel, takes_new_keys_in_both_directions_and_loses_nothing) {
  const scratch_folder folder;
  make_certificates(folder / "tls", 1);
  const tls_context context(folder / "tls");
  tls_channel dialler(context, true);
  tls_channel listener(context, false);
  std::size_t delivered = 0;
  std::vector<char> bytes;
  const auto send = [&](tls_channel& from, tls_channel& to, std::string_view text) {
    bytes.clear();
    from.encrypt(text, bytes);
    to.decrypt(bytes, [&](std::span<const char> plain) { delivered += plain.size(); });
    return bytes.size();
  };
  while (!dialler.ready() || !listener.ready()) {
    send(dialler, listener, "");
    send(listener, dialler, "");
  }
  // A record adds 22 bytes to its content, and a KeyUpdate has 5.
  constexpr std::size_t plain_record = 22 + 1;
  constexpr std::size_t key_update = 22 + 5;
  constexpr std::size_t records = tls_channel::records_per_key + 10;
  std::size_t forth = 0;
  std::size_t back = 0;
  for (std::size_t record = 0; record < records; ++record) {
    forth += send(dialler, listener, "x");
    back += send(listener, dialler, "y");
  }
  EXPECT_EQ(forth, records * plain_record + key_update);
  EXPECT_EQ(back, forth);
  EXPECT_EQ(delivered, 2 * records);
}

}  // namespace
}  // namespace troupe::internal
