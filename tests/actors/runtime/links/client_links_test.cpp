#include <gmock/gmock.h>

#include "tests/actors/runtime/links/fake_sockets.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class heard_by_clients final : public client_events {
 public:
  void opened(node_index /*peer*/) override { events_.emplace_back("opened"); }
  void received(node_index /*peer*/, frame::piece next) override { events_.push_back(next.bytes); }
  void closed(node_index /*peer*/, const std::string& cause, bool /*refused*/) override {
    events_.push_back(cause);
  }

  std::vector<std::string> take() { return std::exchange(events_, {}); }

 private:
  std::vector<std::string> events_;
};

/// Node 1 of a job whose failure timeout is 2s.
class client_links : public testing::Test {
 protected:
  fake_process& dial(const char* folder = "folder") {
    fake_process& client = network.add({.here = first_client,
                                        .read_folder_id = [folder] { return folder; },
                                        .clients = at_client});
    client.manager.dial(1, {"fake", 1});
    network.settle();
    return client;
  }

  link_settings node(node_index index) {
    return {.cluster = {.nodes = {{"head"}, {"w1"}}, .failure_timeout = 2s},
            .here = index,
            .read_folder_id = [] { return "folder"; },
            .clients = at_node};
  }

  void SetUp() override {
    w1.manager.dial(tracker_node, {"fake", 0});
    network.settle();
    ASSERT_THAT(w1.events(), ElementsAre("opened 0"));
  }

  const std::shared_ptr<heard_by_clients> at_node = std::make_shared<heard_by_clients>();
  const std::shared_ptr<heard_by_clients> at_client = std::make_shared<heard_by_clients>();
  fake_network network;
  fake_process& head = network.add(node(0));
  fake_process& w1 = network.add(node(1));
};

TEST_F(client_links, outlast_generations_and_are_hidden_from_the_job) {
  fake_process& client = dial();
  w1.manager.begin_generation(5, std::make_shared<buffer_pool>());
  network.pass(30s);
  client.manager.send_piece(1, {"question"});
  w1.manager.send_piece(first_client, {"answer"});
  network.settle();
  EXPECT_THAT(at_node->take(), ElementsAre("opened", "question"));
  EXPECT_THAT(at_client->take(), ElementsAre("opened", "answer"));
  EXPECT_EQ(w1.manager.inspect().size(), 1U);

  client.manager.send(1, {.body = message::stop{true}});
  network.settle();
  EXPECT_THAT(at_node->take(), ElementsAre(HasSubstr("out of turn")));
  EXPECT_THAT(w1.envelopes, IsEmpty());
  EXPECT_THAT(w1.events(), IsEmpty());
}

TEST_F(client_links, a_frozen_client_is_dropped) {
  dial().frozen = true;
  network.pass(11s);
  EXPECT_THAT(at_node->take(), ElementsAre("opened", HasSubstr("no word for 10s")));
  EXPECT_THAT(w1.events(), IsEmpty());
}

TEST_F(client_links, a_frozen_node_is_lost_within_the_jobs_timeout) {
  dial();
  w1.frozen = true;
  network.pass(3s);
  EXPECT_THAT(at_client->take(), ElementsAre("opened", HasSubstr("no word for 2s")));
}

TEST_F(client_links, refuse_another_folder_and_one_client_too_many) {
  dial("other");
  EXPECT_THAT(at_client->take(), ElementsAre(HasSubstr("another folder")));
  for (std::size_t count = 0; count < most_clients; ++count)
    dial();
  EXPECT_THAT(at_client->take(), testing::Each("opened"));
  dial();
  EXPECT_THAT(at_client->take(), ElementsAre(HasSubstr("already has 16 clients")));
}

}  // namespace
}  // namespace troupe::internal
