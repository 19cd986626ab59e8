#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <troupe/call.hpp>

#include "config/units.hpp"
#include "messages/collectives.hpp"

namespace troupe::internal {

class session;

/// What the Collective is asked to do, in the caller's own memory.
struct call_phase {
  call_signature signature;
  std::span<std::byte> buffer;
  /// What an all-to-all sends.
  std::span<const std::byte> input;
  /// The caller's buffer is not written, as that of a broadcast's root.
  bool only_read = false;
};

/// One call of a program, from its start until its caller knows how it went.
class call_record {
 public:
  /// Throws if the call has failed. It must be over.
  void throw_if_failed() const;

  std::uint64_t channel = 0;
  /// The ranks that take part, in order. If empty, all do.
  std::vector<std::uint32_t> group;
  call_phase phase;
  erased_reducer reducer;
  /// Set if `phase` only exchanges `sizes`. It gives the phase that moves the data.
  std::function<call_phase()> second_phase;
  std::vector<std::uint64_t> sizes;
  /// A send, which is over for its caller as soon as it is copied.
  bool is_send = false;
  /// For a transfer within one rank: the channel of the calls that match these.
  std::optional<std::uint64_t> other_end;
  /// In place of the world's `call_timeout`.
  std::optional<duration> timeout;

  std::weak_ptr<session> owner;
  /// To be read only once `over` is set.
  std::exception_ptr failure;
  std::atomic<bool> over = false;
};

/// A communicator's ranks, as the world numbers them.
struct group_ranks {
  std::uint64_t channel = 0;
  /// Empty for the whole world.
  std::vector<std::uint32_t> ranks;
  std::uint32_t size = 1;
  std::uint32_t position = 0;

  std::uint32_t rank_at(std::uint32_t place) const { return ranks.empty() ? place : ranks[place]; }

  /// Refuses a rank that is not of the communicator, naming the call and the argument.
  std::uint32_t checked(int rank, std::string_view call, std::string_view argument) const;

  /// A channel of its own for whatever `words` name.
  std::uint64_t channel_for(std::span<const std::uint64_t> words) const;
};

/// Refuses arguments that are wrong whatever the other ranks do.
std::shared_ptr<call_record> make_call_record(erased_call call, const group_ranks& ranks);

}  // namespace troupe::internal
