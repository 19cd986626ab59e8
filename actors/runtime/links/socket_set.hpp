#pragma once

#include <unordered_map>

#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/links/listener.hpp"

namespace troupe::internal {

/// A node's sockets, which read into and write from the memory that its link manager names. They
/// have an epoll instance of their own, so an event loop watches just one descriptor. For one
/// thread at a time.
class socket_set {
 public:
  socket_set();

  /// Readable while `poll` has something to do.
  int descriptor() const { return epoll_.number(); }

  void listen(listener port);
  void close_port();

  /// Tries again to accept, if the process was short of files or memory.
  void resume_listening();

  /// Takes a connected socket. If it returns false, the socket is closed and `errno` says why.
  bool add(socket_id id, file_descriptor socket);

  // As in `sockets`.
  std::size_t write(socket_id id, std::span<const std::span<const char>> pieces);
  void close(socket_id id);

  /// Tells `manager` what has happened, without blocking. Returns whether anything has. It reads
  /// only so much, so that actors use a chunk while it is in the cache and the next arrives.
  bool poll(link_manager& manager);

 private:
  struct open_socket {
    file_descriptor file;
    bool awaits_room = false;
  };

  bool watch(int operation, const file_descriptor& file, socket_id id, std::uint32_t events);
  void await_room(socket_id id, open_socket& socket, bool awaits);
  void accept(link_manager& manager);

  /// Returns how many bytes it read if there may be more, and otherwise 0.
  std::size_t read(socket_id id, link_manager& manager);

  file_descriptor epoll_;
  file_descriptor port_;
  bool is_accepting_ = false;
  std::unordered_map<socket_id, open_socket> open_;
  std::vector<char> read_buffer_;
};

}  // namespace troupe::internal
