#include "actors/runtime/links/link_manager.hpp"

#include <openssl/ssl.h>

#include "actors/runtime/links/certificates.hpp"
#include "tests/actors/runtime/links/fake_sockets.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// Three nodes, whose failure timeout is 10s.
class links : public testing::Test {
 protected:
  link_settings node(node_index index) {
    return {{.nodes = {{"head"}, {"w1"}, {"w2"}}},
            index,
            {{"train.seed", "1"}},
            ++incarnations,
            [] { return "folder"; },
            tls};
  }

  void dial(fake_process& from, node_index node = 0, std::uint16_t port = 0) {
    from.manager.dial(node, {"fake", port});
    network.settle();
  }

  fake_process& join(link_settings settings) {
    fake_process& joiner = network.add(std::move(settings));
    dial(joiner);
    return joiner;
  }

  /// Node 0 at port 0 and node 1 at port 1, linked.
  void link_two() {
    head = &network.add(node(0));
    w1 = &join(node(1));
    ASSERT_THAT(head->events(), ElementsAre("opened 1"));
    ASSERT_THAT(w1->events(), ElementsAre("opened 0"));
  }

  /// Sends several write windows each way.
  void expect_undisturbed() {
    std::vector<int> numbers(400'000);
    numbers.back() = 42;
    const envelope mail{.body = message::push{0, 0, buffer_pool().copy_of<int>(numbers)}};
    head->manager.send(1, envelope(mail));
    w1->manager.send(0, envelope(mail));
    network.settle();
    for (fake_process* const each : {head, w1}) {
      EXPECT_THAT(each->events(), IsEmpty());
      const std::vector<envelope> envelopes = std::exchange(each->envelopes, {});
      ASSERT_EQ(envelopes.size(), 1U);
      EXPECT_EQ(std::get<message::push>(envelopes[0].body).gradient.view<int>().back(), 42);
    }
  }

  void expect_refused(link_settings settings, const char* cause) {
    EXPECT_THAT(join(std::move(settings)).events(),
                ElementsAre(AllOf(StartsWith("refused 0"), HasSubstr(cause))));
    expect_undisturbed();
    EXPECT_EQ(head->ends.size(), 1U);
  }

  static std::vector<char> encoded(frame::any first) {
    frame_stream stream;
    stream.queue(std::move(first));
    return output_of(stream);
  }

  const frame::greeting greeting_of_w2{{{"train.seed", "1"}}, "folder", 2, 0, 99};
  std::optional<tls_context> tls;
  std::uint64_t incarnations = 0;
  fake_network network;
  fake_process* head = nullptr;
  fake_process* w1 = nullptr;
};

TEST_F(links, carry_messages_in_order_and_drop_those_without_a_link) {
  link_two();
  w1->manager.send(2, {.generation = 9});
  for (std::uint64_t number = 0; number < 3; ++number)
    w1->manager.send(0, {.generation = number});
  network.settle();
  ASSERT_EQ(head->envelopes.size(), 3U);
  for (std::uint64_t number = 0; number < 3; ++number)
    EXPECT_EQ(head->envelopes[number].generation, number);
}

/// Nodes 0 and 1, whose frames go by rings.
class links_in_memory : public links {
 protected:
  links_in_memory() {
    link_two();
    for (fake_process* const each : {head, w1})
      each->manager.begin_generation(1, std::make_shared<buffer_pool>(1 << 20));
    network.settle();
  }
};

TEST_F(links_in_memory, deliver_the_whole_messages_of_a_peer_that_dies_in_a_write) {
  w1->manager.send(0, {.generation = 7});
  w1->manager.send(0, {.body = message::push{0, 0, buffer_pool().allocate<char>(100'000)}});
  w1->manager.flush();
  w1->manager.close_all();
  network.settle();
  ASSERT_EQ(head->envelopes.size(), 1U);
  EXPECT_EQ(head->envelopes[0].generation, 7U);
  EXPECT_THAT(head->events(), ElementsAre("closed 1: its connection closed"));
}

TEST_F(links_in_memory, stay_open_while_idle_and_close_when_the_network_is_cut) {
  network.pass(60s);
  expect_undisturbed();
  EXPECT_FALSE(head->manager.relies_on_sockets());
  head->ends.begin()->second.peer = w1->ends.begin()->second.peer = nullptr;
  for (int second = 0; second < 8; ++second) {
    w1->manager.send(0, {});
    network.pass(1s);
    EXPECT_TRUE(head->manager.serve_rings(true));
  }
  network.pass(4s);
  EXPECT_THAT(head->events(), ElementsAre(StartsWith("closed 1: no word for 10s")));
}

/// Nodes 1 and 2, at ports 0 and 1.
class links_on_demand : public links {
 protected:
  links_on_demand() {
    for (fake_process* const each : {&lower, &higher})
      each->manager.link_on_demand(1, std::make_shared<buffer_pool>(),
                                   {{1, {"fake", 0}}, {2, {"fake", 1}}});
  }

  fake_process& lower = network.add(node(1));
  fake_process& higher = network.add(node(2));
};

TEST_F(links_on_demand, are_made_by_a_message_from_the_lower_node_too) {
  network.settle();
  EXPECT_THAT(lower.ends, IsEmpty());
  lower.manager.send(2, {.generation = 7});
  network.settle();
  EXPECT_EQ(higher.envelopes.at(0).generation, 7U);
}

TEST_F(links_on_demand, leave_one_link_and_every_message_when_dials_cross) {
  for (std::uint64_t number = 0; number < 2; ++number) {
    lower.manager.send(2, {.generation = number});
    higher.manager.send(1, {.generation = number});
  }
  network.pass(30s);
  for (fake_process* const each : {&lower, &higher}) {
    EXPECT_THAT(each->events(), ElementsAre(StartsWith("opened")));
    EXPECT_EQ(each->ends.size(), 1U);
    ASSERT_EQ(each->envelopes.size(), 2U);
    EXPECT_EQ(each->envelopes[1].generation, 1U);
  }
}

TEST_F(links_on_demand, leave_only_once_the_messages_are_delivered) {
  bool has_left = false;
  higher.frozen = true;
  lower.manager.send(2, {});
  lower.manager.leave_peers([&] { has_left = true; });
  network.settle();
  EXPECT_FALSE(has_left);
  higher.frozen = false;
  network.settle();
  EXPECT_TRUE(has_left);
  EXPECT_EQ(higher.envelopes.size(), 1U);
  EXPECT_THAT(higher.events(), ElementsAre("opened 1"));
}

TEST_F(links, refuse_another_job) {
  link_two();
  link_settings other = node(2);
  other.job["train.seed"] = "2";
  expect_refused(other, "train.seed is 2 on the new node, but 1 on node head");
}

TEST_F(links, refuse_a_node_that_sees_another_folder) {
  link_two();
  link_settings other = node(2);
  other.read_folder_id = [] { return ""; };
  expect_refused(other, "--out must be one folder that all nodes share");
  other.read_folder_id = []() -> std::string { throw bad_input("run.json is damaged"); };
  expect_refused(other, "run.json is damaged");
}

TEST_F(links, refuse_a_dial_that_reaches_the_wrong_node) {
  link_two();
  fake_process& w2 = network.add(node(2));
  dial(w2, 0, 1);
  EXPECT_THAT(w2.events(), ElementsAre("refused 0: node w1 listens at that address"));
  expect_undisturbed();
}

TEST_F(links, tell_another_protocol_version_why_it_is_refused) {
  link_two();
  std::vector<char> later = encoded(greeting_of_w2);
  ++later.at(8);
  const socket_id socket = head->accept_stranger();
  head->manager.received(socket, later);
  expect_undisturbed();
  frame::refusal why;
  frame_stream().read(head->output(socket),
                      [&](frame::any next) { why = std::get<frame::refusal>(std::move(next)); });
  EXPECT_TRUE(why.final);
  EXPECT_THAT(why.cause, HasSubstr("protocol version"));
}

TEST_F(links, between_peers_last_for_one_generation) {
  link_two();
  fake_process& w2 = join(node(2));
  EXPECT_THAT(head->events(), ElementsAre("opened 2"));
  w2.manager.begin_generation(1, std::make_shared<buffer_pool>());
  dial(w2, 1, 1);
  EXPECT_THAT(w2.events(),
              ElementsAre("opened 0", "closed 1: the two are in different generations"));
  w1->manager.begin_generation(1, std::make_shared<buffer_pool>());
  dial(w2, 1, 1);
  EXPECT_THAT(w1->events(), ElementsAre("opened 2"));
  for (fake_process* const each : {head, w1})
    each->manager.begin_generation(2, std::make_shared<buffer_pool>(1 << 20));
  expect_undisturbed();
  EXPECT_THAT(w2.events(), ElementsAre("opened 1", "closed 1: its connection closed"));
}

TEST_F(links, stay_open_while_idle_and_close_after_silence) {
  link_two();
  network.pass(60s);
  expect_undisturbed();
  w1->frozen = true;
  network.pass(8s);
  EXPECT_THAT(head->events(), IsEmpty());
  network.pass(60s);
  EXPECT_THAT(head->events(), ElementsAre(StartsWith("closed 1: no word for 10s")));
  EXPECT_EQ(head->told, actor_address(the_tracker));
  w1->frozen = false;
  network.pass(1s);
  EXPECT_THAT(w1->events(), ElementsAre("closed 0: its connection closed"));
  EXPECT_EQ(w1->told, actor_address(trainer_at{1}));
}

TEST_F(links, blame_no_peer_for_a_freeze_of_their_own_process) {
  link_two();
  head->frozen = w1->frozen = true;
  network.pass(600s);
  head->frozen = false;
  network.pass(2s);
  w1->frozen = false;
  network.pass(20s);
  expect_undisturbed();
}

TEST_F(links, give_up_on_a_dial_that_hangs_without_holding_others_up) {
  link_two();
  w1->frozen = true;
  fake_process& w2 = join(node(2));
  dial(w2, 1, 1);
  network.pass(11s);
  EXPECT_THAT(w2.events(), ElementsAre("opened 0", "closed 1: no answer for 10s"));
}

TEST_F(links, refuse_a_duplicate_for_good_once_the_first_has_shown_life) {
  link_two();
  fake_process& duplicate = join(node(1));
  EXPECT_THAT(duplicate.events(),
              ElementsAre("closed 0: another process is already running as node w1"));
  network.pass(3s);
  dial(duplicate);
  EXPECT_THAT(duplicate.events(), ElementsAre(StartsWith("refused 0: another process")));
  expect_undisturbed();
}

TEST_F(links, admit_a_successor_once_the_first_is_known_to_be_dead) {
  link_two();
  w1->frozen = true;
  fake_process& successor = network.add(node(1));
  for (int attempt = 0; attempt < 4; ++attempt) {
    dial(successor);
    EXPECT_THAT(successor.events(), ElementsAre(StartsWith("closed 0")));
    network.pass(3s);
  }
  dial(successor);
  EXPECT_THAT(head->events(), ElementsAre(StartsWith("closed 1: no word"), "opened 1"));
}

TEST_F(links, let_the_same_process_replace_a_link_that_only_it_saw_break) {
  link_two();
  head->ends.begin()->second.peer = nullptr;
  w1->manager.hang_up(0, "it broke");
  dial(*w1);
  EXPECT_THAT(w1->events(), ElementsAre("closed 0: it broke", "opened 0"));
  EXPECT_THAT(head->events(), ElementsAre(HasSubstr("dialled again"), "opened 1"));
  expect_undisturbed();
}

TEST_F(links, drop_probes_and_messages_from_strangers) {
  link_two();
  head->manager.received(head->accept_stranger(), std::string_view("GET / HTTP/1.1\r\n\r\n"));
  head->manager.received(head->accept_stranger(), encoded(envelope{.body = message::stop{true}}));
  head->manager.received(head->accept_stranger(), encoded(frame::welcome{}));
  EXPECT_EQ(head->ends.size(), 1U);
  expect_undisturbed();
}

TEST_F(links, cap_idle_strangers_and_still_admit_a_node) {
  link_two();
  for (int count = 0; count < 500; ++count)
    head->accept_stranger();
  EXPECT_LT(head->ends.size(), 100U);
  join(node(2));
  EXPECT_THAT(head->events(), ElementsAre("opened 2"));
  network.pass(11s);
  EXPECT_EQ(head->ends.size(), 2U);
  expect_undisturbed();
}

class tls_links : public links {
 protected:
  void SetUp() override {
    make_certificates(folder / "ours", 1);
    make_certificates(folder / "theirs", 1);
    tls.emplace(folder / "ours");
    link_two();
  }

  /// Greets as node 2 through a client that trusts anyone, so that only the listener can object.
  void greet_with_certificate(const char* name) {
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    if (name != nullptr) {
      SSL_CTX_use_certificate_chain_file(context.get(),
                                         (folder / name / tls_files::certificate).c_str());
      SSL_CTX_use_PrivateKey_file(context.get(), (folder / name / tls_files::key).c_str(),
                                  SSL_FILETYPE_PEM);
    }
    const std::shared_ptr<SSL> client(SSL_new(context.get()), SSL_free);
    BIO* const in = BIO_new(BIO_s_mem());
    BIO* const out = BIO_new(BIO_s_mem());
    SSL_set_bio(client.get(), in, out);
    const socket_id socket = head->accept_stranger();
    const auto send = [&] {
      std::vector<char> bytes(BIO_ctrl_pending(out));
      BIO_read(out, bytes.data(), static_cast<int>(bytes.size()));
      head->manager.received(socket, bytes);
      head->manager.flush();
    };
    SSL_connect(client.get());
    send();
    BIO_write(in, head->output(socket).data(), static_cast<int>(head->output(socket).size()));
    ASSERT_EQ(SSL_connect(client.get()), 1);
    const std::vector<char> greeting = encoded(greeting_of_w2);
    SSL_write(client.get(), greeting.data(), static_cast<int>(greeting.size()));
    send();
  }

  scratch_folder folder;
};

TEST_F(tls_links, carry_messages_that_cannot_be_read_on_the_way) {
  expect_undisturbed();
  w1->manager.send(0, {.body = message::fault{.cause = "a secret"}});
  w1->manager.flush();
  const std::vector<char>& bytes = w1->ends.begin()->second.output;
  EXPECT_EQ(std::string(bytes.begin(), bytes.end()).find("secret"), std::string::npos);
  network.settle();
  EXPECT_EQ(std::get<message::fault>(head->envelopes.at(0).body).cause, "a secret");
}

TEST_F(tls_links, tell_a_node_with_another_certificate_or_without_tls_why) {
  tls.emplace(folder / "theirs");
  expect_refused(node(2), "its certificate is not trusted");
  tls.reset();
  expect_refused(node(2), "only one of the two nodes uses TLS");
}

TEST_F(tls_links, tell_a_node_that_the_listener_has_no_tls) {
  link_settings plain = node(0);
  plain.tls.reset();
  network.add(plain);
  fake_process& w2 = network.add(node(2));
  dial(w2, 0, 2);
  EXPECT_THAT(w2.events(),
              ElementsAre(StartsWith("refused 0: only one of the two nodes uses TLS")));
}

TEST_F(tls_links, admit_only_a_client_with_the_clusters_certificate) {
  greet_with_certificate(nullptr);
  greet_with_certificate("theirs");
  expect_undisturbed();
  greet_with_certificate("ours");
  EXPECT_THAT(head->events(), ElementsAre("opened 2"));
}

TEST_F(tls_links, are_not_harmed_by_garbage_on_another_connection) {
  for (const char first : {'\x16', '\x17', '\0', 'G', 'T'})
    head->manager.received(head->accept_stranger(), first + std::string(5000, '\x03'));
  expect_undisturbed();
  network.pass(11s);
  EXPECT_EQ(head->ends.size(), 1U);
}

TEST_F(tls_links, close_when_a_bit_flips_and_may_be_made_again) {
  head->manager.send(1, {});
  head->manager.flush();
  head->ends.begin()->second.output.back() ^= 1;
  network.settle();
  EXPECT_TRUE(w1->envelopes.empty());
  dial(*w1);
  EXPECT_THAT(w1->events(), ElementsAre(StartsWith("closed 0: TLS failed"), "opened 0"));
}

}  // namespace
}  // namespace troupe::internal
