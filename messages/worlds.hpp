#pragma once

// What the ranks of a program's *world* ask of its Tracker. They join and start generations as in
// messages/membership.hpp, each on a node of its own. A *channel* is a sequence of calls: those of
// one communicator, or the transfers from one rank to another under one tag.
//
//   Trainer -> Tracker   print_line, save_state, load_state    Tracker -> Trainer   served
//   Trainer -> Tracker   call_stalled                          Tracker -> Trainer   count_calls
//   Trainer -> Tracker   calls_made, in answer
//   Trainer -> Tracker   leaving, then stop                    Tracker -> Trainer   shut_down

#include <cstdint>
#include <string>
#include <vector>

#include "config/section.hpp"
#include "messages/collectives.hpp"

namespace troupe::internal::message {

/// Repeated while a channel's oldest call waits, in case it waits for a rank that has left.
struct call_stalled {
  std::uint64_t channel = 0;
  /// From 1.
  std::uint64_t number = 0;
  call_signature signature;
  /// If empty, all ranks.
  std::vector<std::uint32_t> group;
  /// The deadline, once it has passed, and otherwise 0.
  duration missed_deadline{};
};

/// Asks a rank how many calls it has made on a channel, to name those that are missing from a
/// stalled call. Answered with `calls_made`.
struct count_calls {
  std::uint64_t channel = 0;
};

struct calls_made {
  std::uint64_t channel = 0;
  std::uint64_t count = 0;
};

/// The rank will finish these calls, and make no more.
struct leaving {
  std::vector<calls_made> channels;
};

/// From a launcher to its Tracker: ends the world with this error.
struct give_up {
  static constexpr bool any_generation = true;
  std::string cause;
};

/// For the Tracker's standard output. Answered with `served` once it is written.
struct print_line {
  std::string text;
};

/// A rank's part of a checkpoint. Answered with `served` once every rank's is committed. Only rank
/// 0 sends `global`.
struct save_state {
  payload global;
  payload local;
};

/// Asks for the newest checkpoint. Answered with `served`.
struct load_state {};

/// The Tracker has done what was asked. Only the answer to `load_state` carries state.
struct served {
  std::uint64_t version = 0;
  payload global;
  payload local;
};

}  // namespace troupe::internal::message
