#include "actors/runtime/links/link_broker.hpp"

#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/native_socket.hpp>
#include <caf/send.hpp>
#include <set>
#include <thread>
#include <unordered_map>

#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/links/dial.hpp"
#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/links/socket_address.hpp"
#include "actors/runtime/log.hpp"
#include "config/shortage.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {
namespace {

namespace network = caf::io::network;
using caf::io::connection_handle;

/// CAF zero-fills the unused part of the read buffer after every read, so the buffer is large only
/// while a large payload is known to be arriving.
constexpr std::size_t smallest_read = std::size_t{16} * 1024;
constexpr std::size_t largest_read = std::size_t{256} * 1024;

/// Dials that are stuck in a look-up, beyond one for each node.
constexpr std::size_t most_abandoned_dials = 64;

/// What the broker shares with its dialling threads, which may outlive it and its actor system.
struct dial_state {
  std::mutex mutex;
  caf::actor broker;
  std::size_t running = 0;
};

class socket_broker final : public caf::io::broker, private sockets {
 public:
  socket_broker(caf::actor_config& config, link_settings settings)
      : broker(config),
        tick_interval_(tick_interval(settings.cluster)),
        dial_timeout_(settings.cluster.failure_timeout),
        most_dials_(most_abandoned_dials + settings.cluster.nodes.size()),
        manager_(std::in_place, std::move(settings), static_cast<sockets&>(*this), now()) {}

  const char* name() const override { return "links"; }

  /// Messages sent in one burst go out in one write: the flush queues up behind them.
  void run(const std::function<void(link_manager&)>& command) {
    command(*manager_);
    if (!std::exchange(flush_queued_, true))
      caf::anon_send(own_handle(), continuation{[this] {
                       flush_queued_ = false;
                       manager_->flush();
                     }});
  }

  /// CAF never frees a socket that it is told to watch and to drop within one turn of its loop. So
  /// this takes no new one, and closes the others a turn later.
  void stop() {
    stopping_ = true;
    backend().post([this, self = own_handle()] {
      caf::anon_send(self, continuation{[this] {
                       manager_->close_all();
                       quit();
                     }});
    });
  }

 private:
  caf::behavior make_behavior() override {
    // The link manager handles all that a peer can cause. A broker that died quietly would cut the
    // node off.
    set_exception_handler(
        [](caf::scheduled_actor*, std::exception_ptr& thrown) noexcept -> caf::error {
          std::rethrow_exception(thrown);
        });
    dials_->broker = own_handle();
    tick();
    return {
        [](continuation& next) { next.action(); },
        [this](const caf::io::new_connection_msg& event) {
          const auto number = static_cast<int>(event.handle.id());
          if (!stopping_)
            adopt(manager_->accepted({other_end_of(number), own_end_of(number)}), event.handle);
        },
        [this](const caf::io::new_data_msg& event) { receive(event); },
        [this](const caf::io::data_transferred_msg& event) {
          manager_->drained(socket_of(event.handle));
          manager_->flush();
        },
        [this](const caf::io::connection_closed_msg& event) {
          const socket_id socket = socket_of(event.handle);
          sockets_.erase(event.handle);
          handles_.erase(socket);
          manager_->closed(socket, "its connection closed");
        },
        [](const caf::io::acceptor_closed_msg&) {
          log_warning(
              "this node's port was closed from outside, so no node can link with it again");
        },
    };
  }

  void on_exit() override {
    const std::lock_guard lock(dials_->mutex);
    dials_->broker = nullptr;
    manager_.reset();
  }

  /// Messages to itself go without a sender. CAF never empties the mailbox of a broker that has
  /// quit, so one that named the broker would keep it alive for ever.
  caf::actor own_handle() { return caf::actor_cast<caf::actor>(this); }

  duration now() const { return home_system().clock().now().time_since_epoch(); }

  void tick() {
    // Despite its name, `delayed_anon_send` would name the broker as the sender.
    clock().schedule_message(clock().now() + tick_interval_, ctrl(),
                             caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                                       continuation{[this] { tick(); }}));
    manager_->tick(now());
    manager_->flush();
  }

  socket_id socket_of(connection_handle handle) const {
    const auto found = sockets_.find(handle);
    return found == sockets_.end() ? 0 : found->second;
  }

  void adopt(socket_id socket, connection_handle handle) {
    sockets_[handle] = socket;
    handles_[socket] = handle;
    ack_writes(handle, true);
    configure_read(handle, caf::io::receive_policy::at_most(smallest_read));
  }

  void receive(const caf::io::new_data_msg& event) {
    const socket_id socket = socket_of(event.handle);
    manager_->received(socket, event.buf);
    manager_->flush();
    configure_read(event.handle, caf::io::receive_policy::at_most(std::clamp(
                                     manager_->bytes_due(socket), smallest_read, largest_read)));
  }

  /// Looking a name up blocks with no timeout, so each dial has a thread that nothing waits for.
  void connect(socket_id socket, const internal::address& where) override {
    connecting_.insert(socket);
    const std::lock_guard lock(dials_->mutex);
    if (dials_->running >= most_dials_)
      return;  // The link manager's deadline deals with it, as with any dial that hangs.
    const auto answer = [this, socket](dial_result result) {
      return continuation{
          [this, socket, shared = std::make_shared<dial_result>(std::move(result))] {
            dialled(socket, *shared);
          }};
    };
    try {
      std::thread([dials = dials_, answer, where, timeout = dial_timeout_] {
        continuation reply = answer(dial_any_address(where, timeout));
        const std::lock_guard reply_lock(dials->mutex);
        --dials->running;
        if (dials->broker)
          caf::anon_send(dials->broker, std::move(reply));
      }).detach();
      ++dials_->running;
    } catch (const std::system_error& cause) {
      caf::anon_send(own_handle(),
                     answer({file_descriptor(),
                             fmt::format("no thread to dial with: {}", explained(cause).what())}));
    }
  }

  void dialled(socket_id socket, dial_result& result) {
    if (connecting_.erase(socket) == 0 || stopping_ || !result.socket.is_open()) {
      manager_->closed(socket, result.failure);
      return;
    }
    const int number = result.socket.release();
    adopt(socket, add_scribe(number));
    manager_->connected(socket, {own_end_of(number), other_end_of(number)});
    manager_->flush();
  }

  std::vector<char>& output(socket_id socket) override { return wr_buf(handles_.at(socket)); }
  void flush(socket_id socket) override { broker::flush(handles_.at(socket)); }

  void close(socket_id socket) override {
    connecting_.erase(socket);
    const auto found = handles_.find(socket);
    if (found == handles_.end())
      return;
    // CAF closes gracefully, which would keep a stalled peer's socket and bytes for ever.
    network::shutdown_both(static_cast<network::native_socket>(found->second.id()));
    broker::close(found->second);
    sockets_.erase(found->second);
    handles_.erase(found);
  }

  duration tick_interval_;
  duration dial_timeout_;
  std::size_t most_dials_;
  std::shared_ptr<dial_state> dials_ = std::make_shared<dial_state>();
  std::set<socket_id> connecting_;
  std::unordered_map<connection_handle, socket_id> sockets_;
  std::unordered_map<socket_id, connection_handle> handles_;
  std::optional<link_manager> manager_;
  bool flush_queued_ = false;
  bool stopping_ = false;
};

class broker_handle final : public link_broker {
 public:
  explicit broker_handle(caf::actor handle)
      : handle_(std::move(handle)),
        broker_(static_cast<socket_broker*>(caf::actor_cast<caf::abstract_actor*>(handle_))) {}

  void submit(std::function<void(link_manager&)> command) override {
    caf::anon_send(handle_, continuation{[broker = broker_, command = std::move(command)] {
                     broker->run(command);
                   }});
  }

  void listen(listener socket) override {
    caf::anon_send(handle_, continuation{[broker = broker_,
                                          owner = std::make_shared<listener>(std::move(socket))] {
                     broker->add_doorman(owner->release());
                   }});
  }

  void stop() override {
    caf::anon_send(handle_, continuation{[broker = broker_] { broker->stop(); }});
  }

 private:
  caf::actor handle_;
  socket_broker* broker_;
};

}  // namespace

std::shared_ptr<link_broker> link_broker::start(caf::actor_system& system, link_settings settings) {
  const caf_logger_guard logger;
  caf::actor_config config{&system.middleman().backend()};
  return std::make_shared<broker_handle>(
      system.spawn_class<socket_broker, caf::no_spawn_options>(config, std::move(settings)));
}

}  // namespace troupe::internal
