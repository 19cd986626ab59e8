#include "messages/message_facts.hpp"

#include <array>

namespace troupe::internal {
namespace {

/// GCC and Clang both spell out the template's argument in the function's own name.
template <class Message>
constexpr std::string_view struct_name() {
  constexpr std::string_view scope = "::message::";
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_prefix(name.find(scope) + scope.size());
  return name.substr(0, name.find_first_of(";]"));
}

template <class... Messages>
constexpr auto struct_names(std::type_identity<std::variant<Messages...>> /*all*/) {
  return std::array{struct_name<Messages>()...};
}

static_assert(struct_name<message::arrive>() == "arrive");

}  // namespace

std::string_view name_of_kind(std::size_t kind) {
  static constexpr auto names = struct_names(std::type_identity<message::variant>{});
  return names.at(kind);
}

std::uint64_t payload_bytes_of(const message::any& body) {
  return std::visit([](const auto& content) { return payload_bytes(content); }, body);
}

}  // namespace troupe::internal
