#include "actors/runtime/links/authentication.hpp"

namespace troupe::internal {

node_secret::node_secret(const link_settings& settings)
    : source(settings.secret),
      allows_forwarding(settings.cluster.insecure),
      is_read_for_each_dial(is_client(settings.here)) {
  if (!source.read)
    value.emplace();
  else if (settings.here == tracker_node)
    read();
}

void node_secret::read() {
  if (source.read)
    value = source.read(source.name);
}

authentication::authentication(node_secret& secret, awaiting first, proof_subject subject,
                               bool dials_tracker)
    : secret_(&secret),
      awaiting_(first),
      subject_(std::move(subject)),
      dials_tracker_(dials_tracker) {}

authentication authentication::of_dialler(node_secret& secret, const socket_ends& ends,
                                          node_index peer) {
  proof_subject subject{.dialler_nonce = random_token(), .ends = ends.text()};
  return {secret, awaiting::challenge, std::move(subject), peer == secret.tracker};
}

authentication authentication::of_listener(node_secret& secret, const socket_ends& ends) {
  return {secret, awaiting::hello, {.ends = ends.text()}, false};
}

std::optional<frame::any> authentication::take(frame::any next) {
  if (awaiting_ == awaiting::hello)
    return challenge(expect_frame<frame::hello>(std::move(next)));
  if (awaiting_ == awaiting::challenge)
    return answer(expect_frame<frame::challenge>(std::move(next)));
  const auto proof = expect_frame<frame::proof>(std::move(next));
  if (awaiting_ == awaiting::dialler_proof)
    return check_dialler(proof);
  check_listener(proof);
  return std::nullopt;
}

frame::any authentication::challenge(frame::hello opening) {
  // Whoever holds a port where a node is expected could pass proofs on, and then take the link.
  if (opening.ends != subject_.ends && !secret_->allows_forwarding)
    return frame::refusal{
        "it came by way of another address or port, which needs TLS or TROUPE_INSECURE", true};
  subject_ = {std::move(opening.nonce), random_token(), std::move(opening.ends)};
  awaiting_ = awaiting::dialler_proof;
  return frame::challenge{subject_.listener_nonce, secret_->source.name};
}

frame::proof authentication::answer(frame::challenge question) {
  const bool reads_anew =
      (dials_tracker_ || secret_->is_read_for_each_dial) && secret_->source.read;
  // Without a secret it still answers. Only a Tracker that is alive can then refuse it for good.
  tried_ = (reads_anew ? secret_->source.read(question.secret_name) : secret_->value)
               .value_or(random_token());
  subject_.listener_nonce = std::move(question.nonce);
  awaiting_ = awaiting::listener_proof;
  return {subject_.proof_by(link_side::dialler, tried_)};
}

frame::any authentication::check_dialler(const frame::proof& proof) {
  const std::optional<std::string>& secret = secret_->value;
  if (!secret || !subject_.is_proven_by(link_side::dialler, *secret, proof.hash))
    return frame::refusal{secret_->source.refusal, true};
  awaiting_ = awaiting::nothing;
  return frame::proof{subject_.proof_by(link_side::listener, *secret)};
}

void authentication::check_listener(const frame::proof& proof) {
  if (!subject_.is_proven_by(link_side::listener, tried_, proof.hash))
    throw link_refused({"what listens at that address does not hold the run's secret", true});
  if (dials_tracker_)
    secret_->value = tried_;
  awaiting_ = awaiting::nothing;
}

}  // namespace troupe::internal
