#pragma once

// How the two ends of a link without TLS show each other that they hold the run's secret, before
// either says anything about the run:
//
//   dialler -> listener   hello: a nonce, and the addresses of both ends as it sees them
//   listener -> dialler   challenge: a nonce
//   dialler -> listener   proof
//   listener -> dialler   proof, or a refusal
//
// A proof is a keyed hash of its side, both nonces and those addresses. So it reveals nothing, and
// is of no use on another connection.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace troupe::internal {

/// Where a node gets the secret from. Without `read`, the secret is empty, and admits anyone.
struct secret_source {
  /// Returns none if this process cannot see the secret that the Tracker calls by that name.
  std::function<std::optional<std::string>(std::uint64_t name)> read;
  /// On the Tracker's node. Anyone may learn it.
  std::uint64_t name = 0;
  /// What a process without the secret is told. It says nothing about the run.
  std::string refusal = "it does not hold the run's secret";
};

inline constexpr std::size_t token_bytes = 32;

/// For a secret or a nonce.
std::string random_token();

enum class link_side { dialler, listener };

/// What one connection's proofs are about.
struct proof_subject {
  std::string dialler_nonce;
  std::string listener_nonce;
  std::string ends;

  std::string proof_by(link_side side, const std::string& secret) const;
  bool is_proven_by(link_side side, const std::string& secret, const std::string& proof) const;
};

}  // namespace troupe::internal
