// Checks a `troupe_call`, and starts it.

#include <array>
#include <limits>

#include "library/c_api/rank_handles.hpp"

namespace troupe::internal {
namespace {

// The numbers of C are those of C++, as far as both have them.
static_assert(TROUPE_BARRIER == static_cast<int>(erased_call::name::barrier));
static_assert(TROUPE_OPAQUE == static_cast<int>(element_type::other));
static_assert(TROUPE_BIT_XOR == static_cast<int>(reduce_op::bit_xor));
static_assert(TROUPE_TREE == static_cast<int>(collective_algorithm::tree));

template <class Choice>
Choice choice_in_call(int number, int last, std::string_view member) {
  if (number < 0 || number > last)
    throw bad_input("troupe_call.{}: {} is not from 0 to {}", member, number, last);
  return static_cast<Choice>(number);
}

void read_elements(const troupe_call& given, erased_call& call) {
  call.type = choice_in_call<element_type>(given.type == TROUPE_BOOL ? TROUPE_UINT8 : given.type,
                                           TROUPE_BOOL, "type");
  const std::array<std::size_t, 12> sizes{1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, given.element_bytes};
  call.element_bytes = sizes.at(static_cast<std::size_t>(call.type));
  if (call.element_bytes == 0 || call.element_bytes > std::numeric_limits<std::int32_t>::max())
    throw bad_input("an element has {} bytes, but must have from 1 byte to under 2 GiB",
                    call.element_bytes);
  const std::size_t longest = std::max(given.count, given.input_count);
  if (longest > PTRDIFF_MAX / call.element_bytes)
    throw bad_input("{} elements do not fit in memory", longest);
  call.buffer =
      array_at(static_cast<std::byte*>(given.buffer), given.count * call.element_bytes, "buffer");
  call.input = array_at(static_cast<const std::byte*>(given.input),
                        given.input_count * call.element_bytes, "input");
}

reduce_op operation_in_call(const troupe_call& given) {
  if (given.type == TROUPE_OPAQUE && given.kind <= TROUPE_REDUCE_SCATTER)
    throw bad_input("opaque elements can be moved, but not reduced");
  if (given.type == TROUPE_BOOL && given.operation == TROUPE_SUM)
    return reduce_op::max;
  return choice_in_call<reduce_op>(given.operation, TROUPE_BIT_XOR, "operation");
}

void receive_unsized(erased_call& call, std::vector<std::byte>& received) {
  if (call.what == erased_call::name::broadcast)
    received.assign(call.input.begin(), call.input.end());
  else if (call.what != erased_call::name::allgather)
    throw bad_input("troupe_call.is_unsized is only for a broadcast or an allgather");
  call.buffer = received;
  call.resize = [&received, element_bytes = call.element_bytes](std::size_t count) {
    received.resize(count * element_bytes);
    return std::span{received};
  };
}

erased_call erased_form_of(const troupe_call& given, std::vector<std::byte>& received) {
  erased_call call{choice_in_call<erased_call::name>(given.kind, TROUPE_BARRIER, "kind")};
  if (call.what == erased_call::name::barrier)
    return call;
  read_elements(given, call);
  call.rank = given.rank;
  call.tag = given.tag;
  call.operation = operation_in_call(given);
  if (call.what == erased_call::name::allreduce)
    call.algorithm =
        choice_in_call<collective_algorithm>(given.algorithm, TROUPE_TREE, "algorithm");
  const auto counts = array_at(given.counts, given.counts_length, "counts");
  call.counts.assign(counts.begin(), counts.end());
  if (given.is_unsized != 0)
    receive_unsized(call, received);
  return call;
}

std::optional<duration> timeout_of_call(const troupe_call& given) {
  const std::chrono::milliseconds timeout(given.timeout_ms);
  if (timeout.count() < 0 || timeout > std::chrono::days(365))
    throw bad_input("troupe_call.timeout_ms: {} is not from 0 to a year", timeout.count());
  return timeout.count() == 0 ? std::nullopt : std::optional<duration>{timeout};
}

}  // namespace
}  // namespace troupe::internal

using namespace troupe::internal;

troupe_status troupe_communicator_start(const troupe_communicator* communicator,
                                        const troupe_call* call, troupe_request** request) {
  return guarded_in_rank([&] {
    const rank_group& group = *of_this_process(communicator, "communicator").group;
    const troupe_call& given = *required(call, "call");
    required(request, "request");
    auto made = std::make_unique<troupe_request>();
    made->call = group.start(erased_form_of(given, made->received), given.is_awaited != 0,
                             timeout_of_call(given));
    *request = made.release();
  });
}
