// Two actor systems, joined by a real socket.

#include <gtest/gtest.h>

#include <bit>
#include <future>
#include <thread>

#include "actors/monitor/measures.hpp"
#include "actors/runtime/links/link_broker.hpp"
#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/node_system.hpp"

namespace troupe::internal {
namespace {

/// A node's links, whose messages go to a queue instead of actors.
class running_links {
 public:
  running_links(node_index index, std::size_t shared_bytes)
      : pool_(std::make_shared<buffer_pool>(shared_bytes)) {
    links_ = link_broker::start(system_.actors(), {.cluster = {.nodes = {{"first"}, {"second"}}},
                                                   .here = index,
                                                   .incarnation = index + 1,
                                                   .read_folder_id = [] { return "folder"; },
                                                   .deliver =
                                                       [this](envelope mail) {
                                                         const std::lock_guard lock(mutex_);
                                                         inbox_.push_back(std::move(mail));
                                                         arrived_.notify_one();
                                                       }});
    links_->begin_generation(1, pool_);
  }

  ~running_links() { links_->stop(); }

  link_broker& links() { return *links_; }
  buffer_pool& pool() { return *pool_; }

  void send(node_index to, message::any body) { links_->send(to, {1, {}, {}, std::move(body)}); }

  template <class Message>
  Message receive() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, std::chrono::minutes(1), [this] { return !inbox_.empty(); }))
      throw failure("nothing arrived");
    Message body = std::get<Message>(std::move(inbox_.front().body));
    inbox_.pop_front();
    return body;
  }

  /// Turns the loop on this thread until a message is there, or for a moment.
  void poll() {
    shared_loop& loop = *system_.loop();
    loop.begin_polling();
    loop.turn_until([this] {
      const std::lock_guard lock(mutex_);
      return !inbox_.empty();
    });
    loop.end_polling();
  }

  double bytes_sent(std::string_view transport = {}) {
    // Shared, since `set_value` may still be running when the answer is read.
    const auto answer = std::make_shared<std::promise<std::vector<link_report>>>();
    auto reports = answer->get_future();
    links_->submit([answer](link_manager& manager) { answer->set_value(manager.inspect()); });
    return value_of(reports.get().at(0).figures, measure::link_sent_bytes, transport);
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<envelope> inbox_;
  std::shared_ptr<buffer_pool> pool_;
  node_system system_;
  std::shared_ptr<link_broker> links_;
};

/// The parameter is how much memory the two may share.
class real_link : public testing::TestWithParam<std::size_t> {
 protected:
  real_link() {
    listener socket({"127.0.0.1", 0}, "first");
    const address where = socket.bound();
    first.links().listen(std::move(socket));
    second.links().dial(0, where);
    first.receive<message::link_opened>();
    second.receive<message::link_opened>();
    // A round trip, after which each end has had the answer to its offer of memory.
    second.send(0, message::run{});
    first.receive<message::run>();
    first.send(1, message::run{});
    second.receive<message::run>();
  }

  running_links first{0, GetParam()};
  running_links second{1, GetParam()};
};

TEST_P(real_link, carries_special_floats_bit_for_bit) {
  // Quiet and signalling NaNs, infinities, negative zero and subnormals.
  const std::vector<std::uint32_t> special{0x7FC00000, 0xFFC12345, 0x7F800001, 0x7F800000,
                                           0xFF800000, 0x80000000, 0x00000001, 0x807FFFFF};
  // Longer than the write window, so it goes in pieces.
  std::vector<std::uint32_t> tensor(600'001);
  for (std::size_t index = 0; index < tensor.size(); ++index)
    tensor[index] = special[index % special.size()];
  const std::array<std::uint64_t, 7> scalars{
      0x7FF4000000ABCDEF, 0xFFF0000000000000, 0x8000000000000000, 0x0000000000000001,
      0x7FF0000000000000, 0x800FFFFFFFFFFFFF, 0x7FF8000000000000};

  second.send(0, message::slice_values{0, 0, second.pool().copy_of<std::uint32_t>(tensor)});
  const auto doubles = std::bit_cast<std::array<double, scalars.size()>>(scalars);
  second.send(0,
              message::arrive{.totals = {.heads = {{.sums = {doubles.begin(), doubles.end()}}}}});

  const payload received = first.receive<message::slice_values>().values;
  const auto bits = received.view<std::uint32_t>();
  EXPECT_TRUE(std::equal(bits.begin(), bits.end(), tensor.begin(), tensor.end()));
  const std::vector<double> sums = first.receive<message::arrive>().totals.heads.at(0).sums;
  EXPECT_TRUE(
      std::ranges::equal(std::as_bytes(std::span{sums}), std::as_bytes(std::span{scalars})));
  EXPECT_EQ(second.bytes_sent(GetParam() > 0 ? "shared_memory" : "socket"), received.size());
  EXPECT_EQ(second.bytes_sent(), received.size());
}

TEST_P(real_link, loses_no_message_as_its_ends_go_from_polling_to_sleep) {
  constexpr std::uint64_t round_trips = 300;
  const auto receive = [](running_links& end, bool polls) {
    if (polls)
      end.poll();
    return end.receive<message::fault>();
  };
  const std::jthread echo([&] {
    for (std::uint64_t trip = 0; trip < round_trips; ++trip)
      first.send(1, receive(first, trip % 3 == 0));
  });
  for (std::uint64_t trip = 0; trip < round_trips; ++trip) {
    // Some are longer than a ring.
    const std::string text(trip % 50 == 0 ? 100'000 : trip, 'x');
    second.send(0, message::fault{error_kind::failure, text});
    EXPECT_TRUE(receive(second, trip % 2 == 0).cause == text);
  }
}

TEST_P(real_link, reports_a_peer_that_goes) {
  second.links().stop();
  const auto event = first.receive<message::link_closed>();
  EXPECT_EQ(event.node, 1);
  EXPECT_FALSE(event.refused);
}

INSTANTIATE_TEST_SUITE_P(transports, real_link, testing::Values(0, std::size_t{16} << 20U));

}  // namespace
}  // namespace troupe::internal
