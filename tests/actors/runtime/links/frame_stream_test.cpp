#include "actors/runtime/links/frame_stream.hpp"

#include <cstring>

#include "actors/monitor/measures.hpp"
#include "messages/wire.hpp"
#include "tests/actors/runtime/links/fake_sockets.hpp"
#include "tests/learning/base/damage.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

std::vector<char> pattern(std::size_t size) {
  std::vector<char> bytes(size);
  for (std::size_t index = 0; index < size; ++index)
    bytes[index] = static_cast<char>(random_stream(size, "pattern").bits(index));
  return bytes;
}

std::vector<char> bytes_of(const payload& data) {
  return {data.view<char>().begin(), data.view<char>().end()};
}

/// The payload is the frame's last member.
envelope carrying(payload data) {
  return {.body = message::slice_values{0, 0, std::move(data)}};
}

struct link_end {
  explicit link_end(std::size_t shared_bytes = 0) { renew_pool(shared_bytes); }

  void renew_pool(std::size_t shared_bytes) {
    pool = std::make_shared<buffer_pool>(shared_bytes);
    stream.use_pool(pool);
  }

  payload make(std::size_t size) const { return pool->copy_of<char>(pattern(size)); }

  std::vector<char> output() { return output_of(stream); }

  void read(std::span<const char> bytes) {
    stream.read(bytes, [this](frame::any next) { frames.push_back(std::move(next)); });
  }

  payload take_payload() {
    const frame::any next = std::move(frames.at(0));
    frames.pop_front();
    return std::get<message::slice_values>(std::get<envelope>(next).body).values;
  }

  std::shared_ptr<buffer_pool> pool;
  frame_stream stream;
  std::deque<frame::any> frames;
};

void exchange(link_end& one, link_end& other) {
  while (one.stream.has_output() || other.stream.has_output()) {
    other.read(one.output());
    one.read(other.output());
  }
}

std::vector<char> conversation() {
  link_end sender;
  sender.stream.queue(frame::greeting{{{"key", "value"}}, "folder", 2, 1, 99, 3});
  sender.stream.queue(
      envelope{.body = message::update_rows{
                   1, 2, {{3, sender.make(300), {}, {payload{}, sender.make(1)}}}}});
  sender.stream.queue(frame::heartbeat{});
  sender.stream.queue(carrying(sender.make(40)));
  return sender.output();
}

void expect_conversation(link_end& receiver) {
  ASSERT_EQ(receiver.frames.size(), 4U);
  EXPECT_EQ(std::get<frame::greeting>(receiver.frames[0]).job.at(0).value, "value");
  const sparse_share& update =
      std::get<message::update_rows>(std::get<envelope>(receiver.frames[1]).body).shares.at(0);
  EXPECT_EQ(bytes_of(update.keys), pattern(300));
  EXPECT_TRUE(update.gradients.at(0).empty());
  EXPECT_EQ(bytes_of(update.gradients.at(1)), pattern(1));
  EXPECT_TRUE(std::holds_alternative<frame::heartbeat>(receiver.frames[2]));
  receiver.frames.erase(receiver.frames.begin(), receiver.frames.begin() + 3);
  EXPECT_EQ(bytes_of(receiver.take_payload()), pattern(40));
}

TEST(frame_stream, may_be_cut_at_any_byte) {
  const std::vector<char> whole = conversation();
  link_end trickled;
  for (std::size_t cut = 0; cut < whole.size(); ++cut) {
    link_end receiver;
    receiver.read(std::span{whole}.first(cut));
    EXPECT_LT(receiver.frames.size(), 4U);
    EXPECT_LE(receiver.stream.unfilled().size(), whole.size() - cut);
    receiver.read(std::span{whole}.subspan(cut));
    expect_conversation(receiver);
    trickled.read(std::span{whole}.subspan(cut, 1));
  }
  expect_conversation(trickled);
}

TEST(frame_stream, throws_only_errors_at_mutated_bytes) {
  const std::vector<char> whole = conversation();
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    try {
      link_end().read(damaged({whole.begin(), whole.end()}, seed));
    } catch (const error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST(frame_stream, refuses_another_protocol_or_version) {
  EXPECT_THAT(error_from([] { link_end().read(std::string_view("GET / HTTP/1.1\r\n")); },
                         error_kind::failure),
              HasSubstr("not a Troupe node"));
  std::vector<char> later = conversation();
  ++later.at(8);
  EXPECT_THROW(link_end().read(later), version_mismatch);
}

TEST(frame_stream, takes_no_payload_or_large_frame_from_a_stranger) {
  const auto refusal_of = [](const std::vector<char>& bytes) {
    return error_from([&] { frame_stream().read(bytes, [](const frame::any&) {}); },
                      error_kind::failure);
  };
  EXPECT_THAT(refusal_of(conversation()), HasSubstr("payload of 300 bytes out of turn"));
  std::vector<char> large = conversation();
  large.resize(12);
  wire_writer(large).write(std::uint32_t{2'000'000});
  EXPECT_THAT(refusal_of(large), HasSubstr("frame of 2000000 bytes"));
}

double sent_by(const link_end& end, std::string_view transport) {
  figure_list figures;
  end.stream.list(figures);
  return value_of(figures, measure::link_sent_bytes, transport);
}

TEST(frame_stream, sends_a_handle_once_the_peer_has_mapped_the_memory) {
  link_end sender(1 << 16);
  link_end receiver;
  sender.stream.queue(carrying(sender.make(1000)));
  exchange(sender, receiver);
  EXPECT_EQ(bytes_of(receiver.take_payload()), pattern(1000));
  EXPECT_EQ(sent_by(sender, "socket"), 1000U);

  payload whole = sender.make(8000);
  const buffer_header& header = *whole.header();
  sender.stream.queue(carrying(std::exchange(whole, {}).part<char>({100, 5000})));
  const std::vector<char> travelling = sender.output();
  EXPECT_LT(travelling.size(), 100U);
  EXPECT_EQ(sent_by(sender, "shared_memory"), 5000U);
  EXPECT_EQ(header.references, 1U);
  EXPECT_NE(sender.make(8000).header(), &header);

  receiver.read(travelling);
  payload got = receiver.take_payload();
  const std::vector<char> all = pattern(8000);
  EXPECT_EQ(bytes_of(got), std::vector<char>(&all[100], &all[5100]));
  EXPECT_EQ(header.references, 1U);
  got = {};
  EXPECT_EQ(sender.make(8000).header(), &header);
}

TEST(frame_stream, copies_what_is_small_private_or_of_an_earlier_pool) {
  link_end sender(1 << 16);
  link_end receiver;
  exchange(sender, receiver);
  const payload earlier = sender.make(1000);
  sender.stream.queue(carrying(earlier));
  exchange(sender, receiver);
  const payload kept = receiver.take_payload();
  sender.renew_pool(1 << 16);
  exchange(sender, receiver);
  for (const payload& data : {sender.make(8), sender.make(100'000), earlier, sender.make(2000)}) {
    sender.stream.queue(carrying(data));
    exchange(sender, receiver);
    EXPECT_EQ(bytes_of(receiver.take_payload()), pattern(data.size()));
  }
  EXPECT_EQ(sent_by(sender, "socket"), 101'008U);
  EXPECT_EQ(sent_by(sender, "shared_memory"), 3000U);
  EXPECT_EQ(bytes_of(kept), pattern(1000));
}

TEST(frame_stream, refuses_a_handle_outside_the_shared_memory) {
  constexpr std::uint64_t size = 1 << 16;
  // The offsets of the header and of the bytes.
  for (const auto& place : std::initializer_list<std::array<std::uint64_t, 2>>{
           {0, size - 999}, {0, UINT64_MAX}, {8, 128}, {128, 64}, {64, 72}, {size, 64}}) {
    link_end sender(size);
    link_end receiver;
    exchange(sender, receiver);
    sender.stream.queue(carrying(sender.make(1000)));
    std::vector<char> bytes = sender.output();
    std::memcpy(&bytes[bytes.size() - sizeof place], &place, sizeof place);
    EXPECT_THAT(error_from([&] { receiver.read(bytes); }, error_kind::failure),
                HasSubstr("memory that it does not share"));
  }
}

}  // namespace
}  // namespace troupe::internal
