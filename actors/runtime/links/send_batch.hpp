#pragma once

#include <span>
#include <vector>

#include "messages/payload.hpp"

namespace troupe::internal {

/// Encoded frames and their payloads, in the order in which they travel. Large payloads stay where
/// they are, so that one system call can gather them from there.
class send_batch {
 public:
  /// Frames are appended here, until `seal`.
  std::vector<char>& encoded() { return encoded_; }
  void append(payload data);

  /// Of what has been appended.
  std::size_t size() const { return encoded_.size() + referred_bytes_; }
  std::size_t payload_count() const { return referred_.size(); }

  /// Makes what was appended `unsent`. Nothing may be appended until all of that is consumed.
  void seal();

  std::span<const std::span<const char>> unsent() const {
    return std::span{pieces_}.subspan(pieces_sent_);
  }

  /// Lets go of each payload as soon as it is sent.
  void consume(std::size_t count);

 private:
  struct referred_payload {
    /// How many encoded bytes precede it.
    std::size_t position = 0;
    payload data;
    /// Its place among the pieces.
    std::size_t piece = 0;
  };

  std::vector<char> encoded_;
  std::vector<referred_payload> referred_;
  std::size_t referred_bytes_ = 0;
  std::vector<std::span<const char>> pieces_;
  std::size_t pieces_sent_ = 0;
};

}  // namespace troupe::internal
