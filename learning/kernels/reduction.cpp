#include "learning/kernels/reduction.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>

#include "config/error.hpp"
#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

struct operand_bytes {
  std::byte* into;
  const std::byte* from;
  std::size_t size;
};

/// A received chunk need not be aligned, so elements are copied in and out. Like the templates
/// below, this must be inlined to be compiled for each instruction set.
template <class Element, class Operation>
[[gnu::always_inline]] inline void combine_each(operand_bytes bytes, Operation operation) {
  for (std::size_t index = 0; index < bytes.size / sizeof(Element); ++index) {
    Element left;
    Element right;
    std::memcpy(&left, bytes.into + index * sizeof left, sizeof left);
    std::memcpy(&right, bytes.from + index * sizeof right, sizeof right);
    const auto result = static_cast<Element>(operation(left, right));
    std::memcpy(bytes.into + index * sizeof result, &result, sizeof result);
  }
}

/// Signed integers add and multiply as unsigned ones, which wrap.
template <class Unsigned>
[[gnu::always_inline]] inline void combine_integers(reduce_op operation, bool is_signed,
                                                    operand_bytes bytes) {
  using signed_type = std::make_signed_t<Unsigned>;
  // Narrow types would be promoted to `int`, and their product could overflow it.
  using wide = std::common_type_t<Unsigned, unsigned>;
  const auto least = [](auto left, auto right) { return right < left ? right : left; };
  const auto greatest = [](auto left, auto right) { return left < right ? right : left; };
  if (operation == reduce_op::sum)
    combine_each<Unsigned>(bytes, std::plus<wide>{});
  else if (operation == reduce_op::product)
    combine_each<Unsigned>(bytes, std::multiplies<wide>{});
  else if (operation == reduce_op::min && is_signed)
    combine_each<signed_type>(bytes, least);
  else if (operation == reduce_op::min)
    combine_each<Unsigned>(bytes, least);
  else if (is_signed)
    combine_each<signed_type>(bytes, greatest);
  else
    combine_each<Unsigned>(bytes, greatest);
}

/// Compares floats by their bits, which puts -0 below +0. Any NaN gives the one quiet NaN, so the
/// order of the operands never shows.
template <class Bits, Bits Infinity, bool Least>
struct extreme_of_bits {
  static constexpr Bits magnitude = std::numeric_limits<Bits>::max();
  static constexpr Bits quiet_nan = Infinity | (Infinity >> 1);

  static Bits ordered(Bits bits) { return bits < 0 ? static_cast<Bits>(bits ^ magnitude) : bits; }

  Bits operator()(Bits left, Bits right) const {
    const Bits chosen = (ordered(left) < ordered(right)) == Least ? left : right;
    const Bits largest = std::max<Bits>(left & magnitude, right & magnitude);
    return largest > Infinity ? quiet_nan : chosen;
  }
};

template <class Element, class Computed, class Bits>
[[gnu::always_inline]] inline void combine_floats(reduce_op operation, operand_bytes bytes) {
  constexpr auto infinity = std::bit_cast<Bits>(Element{std::numeric_limits<Computed>::infinity()});
  if (operation == reduce_op::sum)
    combine_each<Element>(bytes, std::plus<Computed>{});
  else if (operation == reduce_op::product)
    combine_each<Element>(bytes, std::multiplies<Computed>{});
  else if (operation == reduce_op::min)
    combine_each<Bits>(bytes, extreme_of_bits<Bits, infinity, true>{});
  else
    combine_each<Bits>(bytes, extreme_of_bits<Bits, infinity, false>{});
}

TROUPE_VECTORISED void combine_numbers(element_type type, reduce_op operation,
                                       operand_bytes bytes) {
  const bool is_signed = type <= element_type::int64;
  if (type == element_type::int8 || type == element_type::uint8)
    combine_integers<std::uint8_t>(operation, is_signed, bytes);
  else if (type == element_type::int16 || type == element_type::uint16)
    combine_integers<std::uint16_t>(operation, is_signed, bytes);
  else if (type == element_type::int32 || type == element_type::uint32)
    combine_integers<std::uint32_t>(operation, is_signed, bytes);
  else if (type == element_type::int64 || type == element_type::uint64)
    combine_integers<std::uint64_t>(operation, is_signed, bytes);
  else if (type == element_type::float32)
    combine_floats<float, float, std::int32_t>(operation, bytes);
  else if (type == element_type::float64)
    combine_floats<double, double, std::int64_t>(operation, bytes);
  else
    combine_floats<troupe::bfloat16, float, std::int16_t>(operation, bytes);
}

TROUPE_VECTORISED void combine_bits(reduce_op operation, operand_bytes bytes) {
  if (operation == reduce_op::bit_and)
    combine_each<std::uint8_t>(bytes, std::bit_and{});
  else if (operation == reduce_op::bit_or)
    combine_each<std::uint8_t>(bytes, std::bit_or{});
  else
    combine_each<std::uint8_t>(bytes, std::bit_xor{});
}

}  // namespace

bool can_combine(element_type type, reduce_op operation) {
  if (operation <= reduce_op::max)
    return type < element_type::other;
  return operation <= reduce_op::bit_xor && type <= element_type::uint64;
}

void combine(element_type type, reduce_op operation, std::span<std::byte> into,
             std::span<const std::byte> from) {
  if (!can_combine(type, operation) || into.size() != from.size())
    throw failure("internal error: operator {} cannot combine {} bytes of type {} with {}",
                  static_cast<int>(operation), into.size(), static_cast<int>(type), from.size());
  const operand_bytes bytes{into.data(), from.data(), into.size()};
  if (operation <= reduce_op::max)
    combine_numbers(type, operation, bytes);
  else
    combine_bits(operation, bytes);
}

}  // namespace troupe::internal
