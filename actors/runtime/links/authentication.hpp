#pragma once

#include <optional>
#include <string>

#include "actors/runtime/links/frames.hpp"
#include "actors/runtime/links/link_settings.hpp"
#include "actors/runtime/links/sockets.hpp"

namespace troupe::internal {

/// The run's secret, as far as this node knows it.
struct node_secret {
  explicit node_secret(const link_settings& settings);

  /// For the Tracker's node, which has nobody to learn it from.
  void read();

  secret_source source;
  /// None until the Tracker's node has proven that it holds the same.
  std::optional<std::string> value;
  /// Whether a dial may arrive by way of another address or port.
  bool allows_forwarding = false;
  /// A client may dial a node without having dialled the Tracker's.
  bool is_read_for_each_dial = false;
  node_index tracker = tracker_node;
};

/// One end of the exchange of proofs that secret_proof.hpp describes, for one connection.
class authentication {
 public:
  /// It must send `hello` first. On a link with the Tracker's node, it reads the secret anew.
  static authentication of_dialler(node_secret& secret, const socket_ends& ends, node_index peer);
  static authentication of_listener(node_secret& secret, const socket_ends& ends);

  frame::hello hello() const { return {subject_.dialler_nonce, subject_.ends}; }

  /// Takes the peer's next frame, and returns the reply if there is one. A listener's may be a
  /// refusal. A dialler throws `link_refused` if the listener's proof is wrong.
  std::optional<frame::any> take(frame::any next);

  /// Whether the peer has proven that it holds the secret.
  bool is_done() const { return awaiting_ == awaiting::nothing; }

 private:
  enum class awaiting { hello, challenge, dialler_proof, listener_proof, nothing };

  authentication(node_secret& secret, awaiting first, proof_subject subject, bool dials_tracker);

  frame::any challenge(frame::hello opening);
  frame::proof answer(frame::challenge question);
  frame::any check_dialler(const frame::proof& proof);
  void check_listener(const frame::proof& proof);

  node_secret* secret_;
  awaiting awaiting_;
  proof_subject subject_;
  bool dials_tracker_;
  /// The secret that a dialler has made its proof with.
  std::string tried_;
};

}  // namespace troupe::internal
