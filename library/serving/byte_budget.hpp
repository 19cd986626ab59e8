#pragma once

#include <cstddef>
#include <list>
#include <optional>

#include "library/http/http_daemon.hpp"

namespace troupe::internal {

/// Bounds the memory of large bodies and replies. When it runs short, clients that are slow to send
/// or to read theirs are dropped, so that they cannot keep it from the others. For one thread.
class byte_budget {
 public:
  /// One request's part.
  class share {
   public:
    share(byte_budget& budget, http_client& client) : budget_(budget), client_(client) {}
    share(const share&) = delete;
    share& operator=(const share&) = delete;
    ~share() { release(); }

    /// Holds this many bytes in all, while it is the client's turn to send or to read.
    void hold_in_transfer(std::size_t bytes);

    /// It is the server's turn, so the client is not to blame for the time. The bytes stay held.
    void end_transfer();

    void release();

   private:
    friend class byte_budget;

    byte_budget& budget_;
    http_client& client_;
    std::size_t bytes_ = 0;
    std::optional<std::list<share*>::iterator> transfer_;
    http_clock::time_point transfer_began_;
  };

  explicit byte_budget(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Returns whether `more` bytes fit, once any slow clients that are in the way are dropped.
  bool make_room(std::size_t more);

 private:
  const std::size_t most_bytes_;
  std::size_t held_bytes_ = 0;
  /// The oldest first.
  std::list<share*> transfers_;
};

}  // namespace troupe::internal
