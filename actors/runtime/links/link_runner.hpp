#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "actors/runtime/links/dial.hpp"
#include "actors/runtime/links/link_broker.hpp"
#include "actors/runtime/links/socket_set.hpp"
#include "actors/runtime/polled_source.hpp"
#include "actors/runtime/thread_executors.hpp"

namespace troupe::internal {

/// Runs a `link_manager` on real sockets, and brings other threads' commands to it in order. Any
/// thread may use it as a `link_broker`. All else is for the thread that turns the event loop.
class link_runner final : public link_broker,
                          public polled_source,
                          public std::enable_shared_from_this<link_runner>,
                          private sockets {
 public:
  /// What it needs of the event loop. Neither may block or call back.
  struct requests {
    /// To have `flush` called soon. It comes from any thread.
    std::function<void()> run;
    /// To have `end` called soon.
    std::function<void()> end;
  };

  /// `loop` is null if no loop will poll it.
  link_runner(link_settings settings, const shared_loop* loop, duration now);

  void submit(std::function<void(link_manager&)> command) override;
  void send(node_index to, envelope&& mail) override;
  void listen(listener socket) override;
  void stop() override;

  /// Commands wait until `start`, and are dropped after `end`.
  void start(requests to_loop);
  void end();

  /// `serve_sockets` is due while this is readable.
  int descriptor() const { return sockets_.descriptor(); }
  void serve_sockets();
  void tick(duration now);

  void flush() override;
  bool poll(std::chrono::steady_clock::time_point now) override;
  void prepare_to_sleep() override;

 private:
  class manager_in_use;

  void connect(socket_id socket, const address& where) override;
  std::size_t write(socket_id socket, std::span<const std::span<const char>> pieces) override;
  void close(socket_id socket) override;
  void dialled(socket_id socket, dial_result& result);

  const shared_loop* const loop_;
  const duration dial_timeout_;
  const std::size_t most_dials_;
  socket_set sockets_;
  /// Empty after `end`.
  std::optional<link_manager> manager_;
  bool is_in_use_ = false;
  std::set<socket_id> connecting_;
  std::atomic<std::size_t> running_dials_ = 0;
  bool has_written_ = false;
  std::chrono::steady_clock::time_point answer_due_until_;

  std::mutex mutex_;
  requests to_loop_;
  std::vector<std::function<void(link_manager&)>> commands_;
  std::atomic<bool> has_commands_ = false;
  bool ended_ = false;
};

}  // namespace troupe::internal
