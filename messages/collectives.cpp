#include "messages/collectives.hpp"

#include <fmt/format.h>

#include <array>

namespace troupe::internal {
namespace {

template <class Kind, std::size_t Count>
const char* name_in(const std::array<const char*, Count>& names, Kind kind) {
  return names.at(static_cast<std::size_t>(kind));
}

std::string describe_elements(const call_signature& call) {
  constexpr std::array types = {"int8",   "int16",  "int32",   "int64",   "uint8",   "uint16",
                                "uint32", "uint64", "float32", "float64", "bfloat16"};
  std::string text = call.element.type == element_type::other
                         ? fmt::format("{} elements of {} bytes", call.count, call.element.bytes)
                         : fmt::format("{} {}", call.count, name_in(types, call.element.type));
  if (!call.segments.empty())
    text += fmt::format(" in segments of {}", fmt::join(call.segments, ", "));
  return text;
}

}  // namespace

std::string describe(const call_signature& call) {
  constexpr std::array algorithms = {"", " on the ring", " on the tree"};
  constexpr std::array operations = {"sum",     "product", "min",    "max",
                                     "bit_and", "bit_or",  "bit_xor"};
  const std::string elements = describe_elements(call) + name_in(algorithms, call.algorithm);
  const char* const by = call.own_reducer ? "its own reducer" : name_in(operations, call.operation);
  switch (call.kind) {
    case collective_kind::allreduce:
      return fmt::format("allreduce of {} by {}", elements, by);
    case collective_kind::reduce_scatter:
      return fmt::format("reduce-scatter of {} by {}", elements, by);
    case collective_kind::allgather:
      return "allgather of " + elements;
    case collective_kind::reduce:
      return fmt::format("reduce of {} by {} to root {}", elements, by, call.root);
    case collective_kind::broadcast:
      return fmt::format("broadcast of {} from root {}", elements, call.root);
    case collective_kind::all_to_all:
      return "all-to-all of " + elements;
    case collective_kind::transfer:
      return "send or receive of " + elements;
    case collective_kind::barrier:
      return "barrier";
    case collective_kind::checkpoint_barrier:
      return "checkpoint";
    case collective_kind::broadcast_of_size:
      return fmt::format("broadcast of a string or vector from root {}", call.root);
    case collective_kind::allgather_of_sizes:
      return "allgather into a string or vector";
  }
  return "a call of unknown kind";
}

}  // namespace troupe::internal
