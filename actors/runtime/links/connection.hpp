#pragma once

#include <optional>

#include "actors/runtime/links/frame_stream.hpp"
#include "actors/runtime/links/tls.hpp"

namespace troupe::internal {

/// One end uses TLS, and the other does not.
class tls_mismatch : public error {
 public:
  explicit tls_mismatch(const std::string& message) : error(error_kind::failure, message) {}
};

/// Frames over one socket, through TLS if the job has it.
class connection {
 public:
  /// `tls` is null for a plain connection.
  connection(const tls_context* tls, bool dialled);

  frame_stream& frames() { return frames_; }

  /// Throws if the bytes are not what a node of this job would send.
  void read(std::span<const char> bytes, const std::function<void(frame::any)>& deliver);

  /// Appends to the socket's buffer. Frames wait while that holds more than a window.
  void write_to(std::vector<char>& out);

 private:
  void check_first_byte(char first);

  frame_stream frames_;
  std::optional<tls_channel> tls_;
  std::vector<char> plain_;
  bool has_received_ = false;
};

}  // namespace troupe::internal
