#pragma once

// All that two nodes send each other over a link.

#include <string>
#include <variant>
#include <vector>

#include "messages/interfaces.hpp"
#include "messages/memory_region.hpp"

namespace troupe::internal {
namespace frame {

struct setting {
  std::string key;
  std::string value;
};

/// Without TLS, a connection begins with these three, as secret_proof.hpp describes.
struct hello {
  std::string nonce;
  std::string ends;
};

struct challenge {
  std::string nonce;
  std::uint64_t secret_name = 0;
};

struct proof {
  std::string hash;
};

/// The dialler's first frame once the two ends trust each other.
struct greeting {
  /// What all nodes of a job must agree on.
  std::vector<setting> job;
  /// The id in the run folder that the dialler sees.
  std::string folder_id;
  node_index from = 0;
  node_index to = 0;
  /// Random for each process: names, addresses and process numbers all come back after a restart.
  std::uint64_t incarnation = 0;
  std::uint64_t generation = 0;
  /// The node that the dialler takes for the Tracker's.
  node_index tracker = tracker_node;
  /// Only a joiner's is read.
  std::string name;
};

/// Empty, unless the dialler asked for a node index, or is a client.
struct welcome {
  node_index node = 0;
  std::uint32_t nodes = 0;
  /// What its greetings to the other nodes must say.
  std::vector<setting> job;
  /// How long a client should let the node be silent.
  duration failure_timeout{};
};

struct refusal {
  std::string cause;
  /// Otherwise a later try may succeed.
  bool final = false;
};

struct heartbeat {};

/// The sender's last frame. The receiver closes the connection, so nothing before it is lost.
struct goodbye {};

/// A part of a message between a client and a node. Their link carries nothing else.
struct piece {
  std::string bytes;
  bool last = true;
};

/// Replaces the sender's earlier region.
struct memory_offer {
  region_handle region;
};

struct memory_mapped {
  std::uint64_t token = 0;
};

/// The frames after this one are in a ring, which lies in the sender's region.
struct ring {
  payload memory;
};

using any = std::variant<greeting, welcome, refusal, heartbeat, memory_offer, memory_mapped,
                         envelope, goodbye, hello, challenge, proof, ring, piece>;

}  // namespace frame

/// Ends a dial that the listener has refused, or whose listener cannot be trusted.
struct link_refused : error {
  explicit link_refused(const frame::refusal& why)
      : error(error_kind::failure, why.cause), final(why.final) {}

  bool final;
};

inline error unexpected_frame() {
  return failure("it sent a frame out of turn");
}

/// Throws if the peer has sent another kind of frame.
template <class Frame>
Frame&& expect_frame(frame::any&& next) {
  if (!std::holds_alternative<Frame>(next))
    throw unexpected_frame();
  return std::get<Frame>(std::move(next));
}

}  // namespace troupe::internal
