#include "actors/runtime/links/link_runner.hpp"

#include <cerrno>
#include <thread>

#include "actors/runtime/links/socket_address.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

/// Dials that are stuck in a look-up, beyond one for each node. Each actor may be on a joiner.
constexpr std::size_t most_abandoned_dials = 64;

/// After a write, sockets are polled for this long even if they carry no tensors.
constexpr auto time_for_an_answer = std::chrono::microseconds(300);

}  // namespace

/// The manager's callbacks may send messages, which must not re-enter it.
class link_runner::manager_in_use {
 public:
  explicit manager_in_use(link_runner& links) : links_(links) { links_.is_in_use_ = true; }
  manager_in_use(const manager_in_use&) = delete;
  manager_in_use& operator=(const manager_in_use&) = delete;
  ~manager_in_use() { links_.is_in_use_ = false; }

 private:
  link_runner& links_;
};

link_runner::link_runner(link_settings settings, const shared_loop* loop, duration now)
    : loop_(loop),
      dial_timeout_(settings.cluster.failure_timeout),
      most_dials_(most_abandoned_dials + settings.cluster.nodes.size() +
                  settings.cluster.all_workers() + settings.cluster.all_servers()),
      manager_(std::in_place, std::move(settings), static_cast<sockets&>(*this), now) {}

void link_runner::submit(std::function<void(link_manager&)> command) {
  const std::lock_guard lock(mutex_);
  if (ended_)
    return;
  commands_.push_back(std::move(command));
  if (!has_commands_.exchange(true) && to_loop_.run)
    to_loop_.run();
}

void link_runner::send(node_index to, envelope&& mail) {
  // An actor on the loop needs no command, unless its message would overtake one.
  if (loop_ == nullptr || shared_loop::turned_by_this_thread() != loop_ || is_in_use_ ||
      has_commands_ || !manager_) {
    link_broker::send(to, std::move(mail));
    return;
  }
  const manager_in_use in_use(*this);
  manager_->send(to, std::move(mail));
}

void link_runner::listen(listener socket) {
  submit([this, port = std::make_shared<listener>(std::move(socket))](link_manager&) {
    sockets_.listen(std::move(*port));
  });
}

void link_runner::stop() {
  submit([this](link_manager& manager) {
    manager.flush();
    manager.close_all();
    to_loop_.end();
  });
}

void link_runner::start(requests to_loop) {
  const std::lock_guard lock(mutex_);
  to_loop_ = std::move(to_loop);
}

void link_runner::end() {
  std::unique_lock lock(mutex_);
  ended_ = true;
  to_loop_ = {};
  // What they hold is destroyed without the lock, since that may send.
  const auto dropped = std::exchange(commands_, {});
  lock.unlock();
  const manager_in_use in_use(*this);
  manager_->close_all();
  manager_.reset();
  sockets_.close_port();
}

void link_runner::flush() {
  const manager_in_use in_use(*this);
  if (has_commands_) {
    std::unique_lock lock(mutex_);
    const auto commands = std::exchange(commands_, {});
    has_commands_ = false;
    lock.unlock();
    for (const auto& command : commands)
      command(*manager_);
  }
  manager_->flush();
}

void link_runner::serve_sockets() {
  if (!manager_)
    return;
  const manager_in_use in_use(*this);
  sockets_.poll(*manager_);
  manager_->flush();
}

void link_runner::tick(duration now) {
  flush();
  const manager_in_use in_use(*this);
  sockets_.resume_listening();
  manager_->tick(now);
  manager_->flush();
}

bool link_runner::poll(std::chrono::steady_clock::time_point now) {
  const manager_in_use in_use(*this);
  if (std::exchange(has_written_, false))
    answer_due_until_ = now + time_for_an_answer;
  // The rings come last, so that what they bring is handled at once.
  bool moved =
      (now < answer_due_until_ || manager_->relies_on_sockets()) && sockets_.poll(*manager_);
  moved = manager_->serve_rings(true) || moved;
  manager_->flush();
  return moved;
}

void link_runner::prepare_to_sleep() {
  const manager_in_use in_use(*this);
  manager_->serve_rings(false);
  manager_->flush();
}

/// Looking a name up blocks with no timeout, so each dial has a thread that nothing waits for.
void link_runner::connect(socket_id socket, const address& where) {
  connecting_.insert(socket);
  if (running_dials_ >= most_dials_)
    return;  // The link manager's deadline deals with it, as with any dial that hangs.
  const auto answer = [self = shared_from_this(), socket](dial_result result) {
    --self->running_dials_;
    self->submit([links = self.get(), socket,
                  shared = std::make_shared<dial_result>(std::move(result))](link_manager&) {
      links->dialled(socket, *shared);
    });
  };
  ++running_dials_;
  try {
    std::thread([answer, where, timeout = dial_timeout_] {
      answer(dial_any_address(where, timeout));
    }).detach();
  } catch (const std::system_error& cause) {
    answer({file_descriptor(), fmt::format("no thread to dial with: {}", explained(cause).what())});
  }
}

void link_runner::dialled(socket_id socket, dial_result& result) {
  if (connecting_.erase(socket) == 0 || !result.socket.is_open()) {
    manager_->closed(socket, result.failure);
    return;
  }
  const socket_ends ends{own_end_of(result.socket.number()), other_end_of(result.socket.number())};
  if (sockets_.add(socket, std::move(result.socket)))
    manager_->connected(socket, ends);
  else
    manager_->closed(socket, socket_problem(errno));
}

std::size_t link_runner::write(socket_id socket, std::span<const std::span<const char>> pieces) {
  has_written_ = true;
  return sockets_.write(socket, pieces);
}

void link_runner::close(socket_id socket) {
  connecting_.erase(socket);
  sockets_.close(socket);
}

}  // namespace troupe::internal
