#include "messages/interfaces.hpp"

#include <array>
#include <utility>

namespace troupe::internal::message {
namespace {

template <class Message>
void move_into(variant& target, void* body) {
  target.emplace<kind<Message>>(std::move(*static_cast<Message*>(body)));
}

template <class... Messages>
constexpr auto movers_of(std::type_identity<std::variant<Messages...>> /*all*/) {
  return std::array{&move_into<Messages>...};
}

constexpr auto movers = movers_of(std::type_identity<variant>{});

}  // namespace

any::any() = default;
any::any(const any& other) = default;
any::any(any&& other) noexcept = default;
any& any::operator=(const any& other) = default;
any& any::operator=(any&& other) noexcept = default;
any::~any() = default;

any::any(std::size_t kind_of_body, void* body) : alternatives(std::in_place_type<run>) {
  movers[kind_of_body](*this, body);
}

}  // namespace troupe::internal::message
