#pragma once

#include <deque>
#include <map>
#include <utility>

#include "actors/runtime/links/link_manager.hpp"

namespace troupe::internal {

/// Returns how many bytes it appended.
inline std::size_t append(std::span<const std::span<const char>> pieces, std::vector<char>& bytes) {
  const std::size_t before = bytes.size();
  for (const std::span<const char> piece : pieces)
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  return bytes.size() - before;
}

/// Takes all that is queued.
inline std::vector<char> output_of(frame_stream& stream) {
  std::vector<char> bytes;
  while (stream.has_output()) {
    send_batch& batch = stream.output(SIZE_MAX);
    batch.consume(append(batch.unsent(), bytes));
  }
  return bytes;
}

/// One process: a link manager on sockets that are only buffers.
class fake_process final : public sockets {
 public:
  struct socket_end {
    std::vector<char> output;
    /// Null if the test itself plays the other end.
    fake_process* peer = nullptr;
    socket_id peer_socket = 0;
  };

  fake_process(link_settings settings, duration now)
      : manager(reporting_here(std::move(settings)), *this, now) {}

  void connect(socket_id socket, const address& where) override {
    dials.emplace_back(socket, where.port);
  }
  std::size_t write(socket_id socket, std::span<const std::span<const char>> pieces) override {
    return append(pieces, output(socket));
  }
  void close(socket_id socket) override { ends.erase(socket); }

  std::vector<char>& output(socket_id socket) { return ends.at(socket).output; }

  /// A connection whose other end the test plays.
  socket_id accept_stranger() {
    const socket_id socket = manager.accepted();
    ends[socket] = {};
    return socket;
  }

  /// Takes what became of its links, such as `opened 1`, `closed 1: why` or `refused 0: why`.
  std::vector<std::string> events() { return std::exchange(events_, {}); }

  link_manager manager;
  std::map<socket_id, socket_end> ends;
  std::deque<std::pair<socket_id, std::uint16_t>> dials;
  std::vector<envelope> envelopes;
  /// Who was told of the last link that closed.
  actor_address told;
  bool frozen = false;

 private:
  link_settings reporting_here(link_settings settings) {
    settings.deliver = [this](envelope mail) {
      if (const auto* opened = std::get_if<message::link_opened>(&mail.body)) {
        events_.push_back(fmt::format("opened {}", opened->node));
      } else if (const auto* closed = std::get_if<message::link_closed>(&mail.body)) {
        events_.push_back(fmt::format("{} {}: {}", closed->refused ? "refused" : "closed",
                                      closed->node, closed->cause));
        told = mail.to;
      } else {
        envelopes.push_back(std::move(mail));
      }
    };
    return settings;
  }

  std::vector<std::string> events_;
};

/// Carries bytes between processes, and keeps their time. A process's port is its place here.
class fake_network {
 public:
  fake_process& add(link_settings settings) {
    return processes_.emplace_back(std::move(settings), now_);
  }

  /// Until nothing more moves.
  void settle() {
    for (bool moved = true; moved;) {
      moved = false;
      for (fake_process& each : processes_)
        moved = (!each.frozen && serve(each)) || moved;
    }
  }

  void pass(duration time) {
    for (const duration end = now_ + time; now_ < end;) {
      now_ += std::chrono::milliseconds(250);
      for (fake_process& each : processes_) {
        if (!each.frozen)
          each.manager.tick(now_);
      }
      settle();
    }
  }

 private:
  bool serve(fake_process& own) {
    own.manager.flush();
    if (!own.dials.empty() && !processes_.at(own.dials.front().second).frozen) {
      const auto [socket, port] = own.dials.front();
      own.dials.pop_front();
      fake_process& peer = processes_[port];
      const socket_id accepted = peer.manager.accepted();
      own.ends[socket] = {{}, &peer, accepted};
      peer.ends[accepted] = {{}, &own, socket};
      own.manager.connected(socket);
      return true;
    }
    for (auto& [socket, end] : own.ends) {
      if (carry(own, socket, end))
        return true;
    }
    return false;
  }

  static bool carry(fake_process& own, socket_id socket, fake_process::socket_end& end) {
    if (end.peer == nullptr)
      return false;
    if (!end.peer->ends.contains(end.peer_socket)) {
      own.ends.erase(socket);
      own.manager.closed(socket, "its connection closed");
      return true;
    }
    if (end.output.empty() || end.peer->frozen)
      return false;
    end.peer->manager.received(end.peer_socket, std::exchange(end.output, {}));
    own.manager.drained(socket);
    return true;
  }

  std::deque<fake_process> processes_;
  duration now_{};
};

}  // namespace troupe::internal
