#include "actors/runtime/links/connection.hpp"

#include <random>

#include "actors/runtime/links/certificates.hpp"
#include "tests/actors/runtime/links/fake_sockets.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// One end of a connection, whose messages are numbered and hold their number in every byte.
struct line_end {
  line_end(const tls_context* tls, bool dialled) : line(tls, dialled) {}

  void renew_pool(std::size_t shared_bytes) {
    line.frames().use_pool(std::make_shared<buffer_pool>(shared_bytes));
  }

  /// The payload is private, so its bytes travel the way that its frame does.
  payload send(std::size_t size) {
    payload data = private_pool.copy_of<char>(std::vector(size, static_cast<char>(sent)));
    line.frames().queue(envelope{.generation = sent++, .body = message::slice_values{0, 0, data}});
    return data;
  }

  void flush() {
    line.flush(polled, [this](std::span<const std::span<const char>> pieces) {
      last_pieces.assign(pieces.begin(), pieces.end());
      const std::size_t before = socket.size();
      append(pieces, socket);
      socket.resize(std::min(socket.size(), socket_room));
      is_blocked = socket.size() == socket_room;
      return socket.size() - before;
    });
  }

  void take(frame::any&& next) {
    const auto* const mail = std::get_if<envelope>(&next);
    if (mail == nullptr)
      return;
    last_received = std::get<message::slice_values>(mail->body).values;
    const std::span<const char> bytes = last_received.view<char>();
    EXPECT_EQ(mail->generation, received);
    EXPECT_EQ(std::string_view(bytes.data(), bytes.size()),
              std::string(bytes.size(), static_cast<char>(received)));
    ++received;
  }

  /// As a link manager does, after `bytes` from the socket or a turn of the loop.
  void read(std::span<const char> bytes = {}) {
    line.read(bytes, std::bind_front(&line_end::take, this));
    line.read_ring(polled, std::bind_front(&line_end::take, this));
    flush();
  }

  /// Does only what a real node would have cause to do. Returns whether there was any.
  bool serve(line_end& peer) {
    if (!peer.socket.empty())
      read(std::exchange(peer.socket, {}));
    else if (is_blocked && socket.empty() && std::exchange(is_blocked, false))
      flush();
    else if (polled && line.is_ring_ready())
      read();
    else
      return false;
    return true;
  }

  connection line;
  buffer_pool private_pool;
  bool polled = false;
  std::vector<char> socket;
  std::size_t socket_room = SIZE_MAX;
  bool is_blocked = false;
  std::vector<std::span<const char>> last_pieces;
  payload last_received;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

struct line_pair {
  line_pair(const tls_context* tls, std::size_t first_shares, std::size_t second_shares)
      : first(tls, true), second(tls, false) {
    first.renew_pool(first_shares);
    second.renew_pool(second_shares);
    first.flush();
    second.flush();
  }

  void settle() {
    while (first.serve(second) || second.serve(first)) {
    }
  }

  line_end first;
  line_end second;
};

constexpr std::size_t shared = std::size_t{1} << 20U;

void act_at_random(line_end& own, line_end& peer, std::mt19937_64& random, bool shares) {
  const std::uint64_t action = random() % 20;
  if (action < 7) {
    own.send(random() % 10 == 0 ? random() % 70'000 : random() % 100);
    own.flush();
  } else if (action == 7) {
    own.renew_pool(shares ? shared : 0);
    own.flush();
  } else if (action == 8) {
    own.polled = !own.polled;
    own.read();
  } else {
    own.serve(peer);
  }
}

TEST(connection, keeps_the_order_and_stalls_nowhere_as_frames_move_to_rings) {
  const scratch_folder folder;
  make_certificates(folder / "tls", 1);
  const tls_context tls(folder / "tls");
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const bool both_share = seed % 3 != 0;
    line_pair pair(seed % 4 == 0 ? &tls : nullptr, shared, both_share ? shared : 0);
    pair.first.socket_room = pair.second.socket_room = 2000 + random() % 50'000;
    for (int step = 0; step < 150; ++step) {
      if (random() % 2 == 0)
        act_at_random(pair.first, pair.second, random, true);
      else
        act_at_random(pair.second, pair.first, random, both_share);
    }
    pair.settle();
    ASSERT_EQ(pair.first.received, pair.second.sent);
    ASSERT_EQ(pair.second.received, pair.first.sent);
    ASSERT_TRUE(pair.first.line.sends_by_ring());
    ASSERT_EQ(pair.second.line.sends_by_ring(), both_share);
  }
}

TEST(connection, uses_the_socket_only_to_wake_a_peer_that_sleeps) {
  line_pair pair(nullptr, shared, shared);
  pair.settle();
  for (const bool polled : {true, false, true}) {
    pair.second.polled = polled;
    pair.second.read();
    for (int message = 0; message < 3; ++message) {
      pair.first.send(8);
      pair.first.flush();
    }
    EXPECT_EQ(pair.first.socket.size(), polled ? 0U : 1U);
    EXPECT_TRUE(pair.second.serve(pair.first));
    EXPECT_EQ(pair.second.received, pair.first.sent);
    EXPECT_TRUE(pair.second.socket.empty());
  }
}

TEST(connection, stays_on_the_socket_if_there_is_no_memory_for_a_ring) {
  line_pair pair(nullptr, 4096, 4096);
  pair.settle();
  pair.first.send(8);
  pair.first.flush();
  pair.settle();
  EXPECT_FALSE(pair.first.line.sends_by_ring());
  EXPECT_EQ(pair.second.received, 1U);
}

TEST(connection, refuses_a_ring_outside_the_shared_memory) {
  line_pair pair(nullptr, 0, 0);
  pair.first.line.frames().queue(frame::ring{pair.first.private_pool.allocate<ring_layout>(1)});
  pair.first.flush();
  EXPECT_THAT(error_from([&] { pair.settle(); }, error_kind::failure),
              testing::HasSubstr("ring in memory that it does not share"));
}

TEST(connection, sends_from_the_payload_and_receives_into_its_destination) {
  line_pair pair(nullptr, 0, 0);
  pair.first.socket_room = 1000;
  const payload large = pair.first.send(100'000);
  pair.first.flush();
  EXPECT_EQ(pair.first.last_pieces.back().data(), large.view<char>().data());
  EXPECT_FALSE(large.unique());
  pair.second.serve(pair.first);

  pair.first.socket_room = SIZE_MAX;
  pair.first.flush();
  EXPECT_TRUE(large.unique());
  const std::span<char> destination = pair.second.line.next_read().destination;
  ASSERT_EQ(destination.size(), pair.first.socket.size());
  std::ranges::copy(pair.first.socket, destination.begin());
  pair.second.read(destination);
  ASSERT_EQ(pair.second.received, 1U);
  EXPECT_EQ(&pair.second.last_received.view<char>().back(), &destination.back());
}

TEST(connection, encrypts_no_more_than_a_window_until_the_socket_drains) {
  const scratch_folder folder;
  make_certificates(folder / "tls", 1);
  const tls_context tls(folder / "tls");
  line_pair pair(&tls, 0, 0);
  pair.settle();
  constexpr std::size_t size = 2'000'000;
  pair.first.socket_room = 0;
  const payload large = pair.first.send(size);
  pair.first.flush();
  pair.first.flush();
  EXPECT_LE(pair.first.last_pieces.at(0).size(), size / 3);
  EXPECT_FALSE(large.unique());
  pair.first.socket_room = 100'000;
  pair.settle();
  EXPECT_TRUE(large.unique());
  EXPECT_EQ(pair.second.last_received.size(), size);
}

}  // namespace
}  // namespace troupe::internal
