#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "messages/actor_address.hpp"
#include "messages/collectives.hpp"
#include "messages/membership.hpp"
#include "messages/parameters.hpp"
#include "messages/replicas.hpp"
#include "messages/rounds.hpp"
#include "messages/rows.hpp"
#include "messages/telemetry.hpp"
#include "messages/worlds.hpp"

namespace troupe::internal {

template <class... Messages>
struct message_list {
  template <class Message>
  static constexpr bool holds = (std::is_same_v<Message, Messages> || ...);
};

namespace message {

/// The messages that each role accepts. Its typed CAF interface, the handlers that its logic must
/// have and the check on every send all follow from this list.
template <role Role>
struct accepted_by;

template <>
struct accepted_by<role::tracker> {
  using list = message_list<join, phase_done, stop, fault, link_closed, peer_lost, progress,
                            measured, shard_saved, cut_reached, run_ended, call_stalled, calls_made,
                            leaving, print_line, save_state, load_state, give_up, all_heard>;
};

template <>
struct accepted_by<role::trainer> {
  using list = message_list<place, begin_phase, loaded, halt, shut_down, stop, fault, link_opened,
                            link_closed, roll_call, served, collective_result>;
};

template <>
struct accepted_by<role::worker> {
  using list =
      message_list<load, run, bucket_values, pulled_rows, collective_result, release, permit>;
};

template <>
struct accepted_by<role::stub> {
  using list = message_list<fetch, push, slice_values, collective_result, pull, push_rows,
                            row_values, sampled_enough>;
};

template <>
struct accepted_by<role::server> {
  using list =
      message_list<load, put, get, update, get_rows, update_rows, pour, save, measure_gradient,
                   sync_slice, synced_slice, sync_rows, synced_rows, flush>;
};

template <>
struct accepted_by<role::barrier> {
  using list = message_list<run, arrive, complete, poured, wind_down, committed, load_sample,
                            gradient_squares, flushed>;
};

template <>
struct accepted_by<role::collective> {
  using list = message_list<collective_call, chunk, credit>;
};

template <>
struct accepted_by<role::monitor> {
  using list = message_list<node_news, clock_query, clock_answer, last_call>;
};

/// A message's place here is its number on the wire: any change needs a new `protocol_version`.
using variant = std::variant<
    join, place, begin_phase, phase_done, load, loaded, run, halt, shut_down, stop, fault,
    link_opened, link_closed, peer_lost, fetch, bucket_values, push, put, get, update, slice_values,
    arrive, complete, pour, poured, release, save, shard_saved, cut_reached, committed, wind_down,
    progress, run_ended, collective_call, collective_result, chunk, credit, pull, pulled_rows,
    push_rows, get_rows, row_values, update_rows, load_sample, sampled_enough, call_stalled,
    roll_call, calls_made, leaving, print_line, save_state, load_state, served, give_up,
    measure_gradient, gradient_squares, permit, measured, sync_slice, synced_slice, sync_rows,
    synced_rows, flush, flushed, node_news, clock_query, clock_answer, last_call, all_heard>;

template <class Message, class Variant = variant>
inline constexpr std::size_t kind = std::variant_npos;

/// A message's place in `variant`, or the count of messages for any other type.
template <class Message, class... Messages>
inline constexpr std::size_t kind<Message, std::variant<Messages...>> = [] {
  std::size_t place = 0;
  static_cast<void>(((std::is_same_v<Message, Messages> || (++place, false)) || ...));
  return place;
}();

inline constexpr std::size_t kinds = std::variant_size_v<variant>;

/// Any message. Making, moving and destroying so wide a variant takes seconds to compile, so this
/// class keeps all three in one source file.
class any : public variant {
 public:
  using alternatives = message::variant;

  any();
  any(const any& other);
  any(any&& other) noexcept;
  any& operator=(const any& other);
  any& operator=(any&& other) noexcept;
  ~any();

  template <class Message>
  requires(kind<Message> < kinds) any(Message body) : any(kind<Message>, &body) {}

 private:
  /// Moves from `body`, which is of that kind.
  any(std::size_t kind_of_body, void* body);
};

}  // namespace message

inline constexpr std::uint32_t protocol_version = 5;

template <role Role, class Message>
concept accepts = message::accepted_by<Role>::list::template holds<Message>;

/// A message on its way.
struct envelope {
  std::uint64_t generation = 0;
  actor_address from;
  actor_address to;
  message::any body;
};

}  // namespace troupe::internal
