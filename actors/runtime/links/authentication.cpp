// The link manager's side of the exchange that secret_proof.hpp describes.

#include "actors/runtime/links/link_manager.hpp"

namespace troupe::internal {

void link_manager::connected(socket_id socket, const socket_ends& ends) {
  link* const line = find(socket);
  if (line == nullptr)
    return;
  try {
    if (line->node == tracker_node) {
      // A node that dials the Tracker has no actors, so its reads of files hold nothing up.
      folder_id_ = settings_.read_folder_id();
      zone_ = zone_of(ends.listener.host);
    }
    // A certificate proves more than the secret would.
    if (settings_.tls) {
      greet(socket);
      return;
    }
    line->subject = {.dialler_nonce = random_token(), .ends = ends.text()};
    line->state = stage::awaiting_challenge;
    speak(socket, frame::hello{line->subject.dialler_nonce, line->subject.ends});
  } catch (const error& cause) {
    lose(socket, cause.what(), true);
  }
}

void link_manager::challenge(socket_id socket, frame::hello hello) {
  link& line = links_.at(socket);
  // Whoever holds a port where a node is expected could pass proofs on, and then take the link.
  if (hello.ends != line.subject.ends && !settings_.cluster.insecure) {
    refuse(socket,
           {"it came by way of another address or port, which needs TLS or TROUPE_INSECURE", true});
    return;
  }
  line.subject = {std::move(hello.nonce), random_token(), std::move(hello.ends)};
  line.state = stage::awaiting_dialler_proof;
  speak(socket, frame::challenge{line.subject.listener_nonce, settings_.secret.name});
}

void link_manager::answer(socket_id socket, frame::challenge challenge) {
  link& line = links_.at(socket);
  const bool asks_source = line.node == tracker_node && settings_.secret.read;
  // Without a secret it still answers. Only a Tracker that is alive can then refuse it for good.
  line.secret = (asks_source ? settings_.secret.read(challenge.secret_name) : secret_)
                    .value_or(random_token());
  line.subject.listener_nonce = std::move(challenge.nonce);
  line.state = stage::awaiting_listener_proof;
  speak(socket, frame::proof{line.subject.proof_by(link_side::dialler, line.secret)});
}

void link_manager::check_dialler(socket_id socket, const frame::proof& proof) {
  link& line = links_.at(socket);
  if (!secret_ || !line.subject.is_proven_by(link_side::dialler, *secret_, proof.hash)) {
    refuse(socket, {settings_.secret.refusal, true});
    return;
  }
  line.state = stage::awaiting_greeting;
  speak(socket, frame::proof{line.subject.proof_by(link_side::listener, *secret_)});
}

void link_manager::check_listener(socket_id socket, const frame::proof& proof) {
  link& line = links_.at(socket);
  if (!line.subject.is_proven_by(link_side::listener, line.secret, proof.hash))
    throw turned_away({"what listens at that address does not hold the run's secret", true});
  if (line.node == tracker_node)
    secret_ = line.secret;
  greet(socket);
}

}  // namespace troupe::internal
