#include "messages/interfaces.hpp"

#include <array>
#include <utility>

namespace troupe::internal::message {
namespace {

template <class Message>
variant moved_from(void* body) {
  return variant(std::in_place_index<kind<Message>>, std::move(*static_cast<Message*>(body)));
}

template <class... Messages>
constexpr auto movers_of(std::type_identity<std::variant<Messages...>> /*all*/) {
  return std::array{&moved_from<Messages>...};
}

constexpr auto movers = movers_of(std::type_identity<variant>{});

}  // namespace

any::any() = default;
any::any(const any& other) = default;
any::any(any&& other) noexcept = default;
any& any::operator=(const any& other) = default;
any& any::operator=(any&& other) noexcept = default;
any::~any() = default;

any::any(std::size_t kind_of_body, void* body) : alternatives(movers[kind_of_body](body)) {}

}  // namespace troupe::internal::message
