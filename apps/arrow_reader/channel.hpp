#pragma once

// The reader's end of the socket to Troupe. Once Troupe is gone, the process exits.

#include <string>
#include <string_view>

#include "apps/arrow_reader/refusal.hpp"

namespace troupe::arrow_reader {

struct request {
  protocol::frame_kind kind = protocol::frame_kind::open;
  std::string content;
  /// The file that came with it, which the caller must close, or -1.
  int descriptor = -1;
};

request receive_request();
void send_frame(protocol::frame_kind kind, std::string_view content);

/// Makes the process exit with the one that started it, whatever it is busy with.
void exit_with_parent();

}  // namespace troupe::arrow_reader
