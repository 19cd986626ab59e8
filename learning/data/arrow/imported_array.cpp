#include "learning/data/arrow/imported_array.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace troupe::internal {
namespace {

using arrow_protocol::require;

/// Keeps sums and products of places and widths far from overflow.
constexpr std::int64_t most_array_bytes = std::int64_t{1} << 56U;

/// With that of the nulls. Views have more, which hold their bytes.
std::int64_t buffer_count(array_layout layout) {
  switch (layout) {
    case array_layout::unread:
    case array_layout::null:
      return 0;
    case array_layout::structure:
    case array_layout::fixed_list:
      return 1;
    case array_layout::bytes:
    case array_layout::byte_views:
    case array_layout::list_view:
      return 3;
    default:
      return 2;
  }
}

double from_half(std::uint16_t bits) {
  const int exponent = bits / 1024 % 32;
  const int fraction = bits % 1024;
  if (exponent == 31 && fraction != 0)
    return std::numeric_limits<double>::quiet_NaN();
  const double size = exponent == 31  ? std::numeric_limits<double>::infinity()
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return bits >= 0x8000 ? -size : size;
}

range checked_range(std::int64_t first, std::int64_t count, std::int64_t limit) {
  require(first >= 0 && count >= 0 && first <= limit && count <= limit - first,
          "an offset or an index lies outside its values");
  return {static_cast<std::size_t>(first), static_cast<std::size_t>(count)};
}

range checked_span(std::int64_t first, std::int64_t end, std::int64_t limit) {
  require(first >= 0 && first <= end, "its offsets do not ascend");
  return checked_range(first, end - first, limit);
}

std::string_view bytes_within(const char* start, range part) {
  require(start != nullptr || part.count == 0, "a buffer is missing");
  return part.count == 0 ? std::string_view() : std::string_view(start + part.first, part.count);
}

}  // namespace

imported_array::imported_array(const imported_type& type, const ArrowArray* array)
    : type_(&type), array_(array) {
  require(array != nullptr, "an array is missing");
  const std::int64_t most = most_array_bytes / std::max<std::int64_t>(type.width, 1);
  require(array->offset >= 0 && array->offset < most && length() >= 0 && length() < most,
          "an array's length or offset is wrong");
  const std::int64_t buffers = buffer_count(type.layout);
  require(array->n_buffers >= buffers && (buffers == 0 || array->buffers != nullptr),
          "a buffer is missing");
  if (buffers >= 2 && length() > 0 && (type.width > 0 || type.layout == array_layout::boolean)) {
    require(
        buffer(1) != nullptr && (type.layout != array_layout::list_view || buffer(2) != nullptr),
        "a buffer is missing");
  }
}

bool imported_array::bit(std::int64_t number, std::int64_t place) const {
  const std::int64_t index = array_->offset + place;
  return (static_cast<unsigned char>(buffer(number)[index / 8]) >> (index % 8) & 1U) != 0;
}

bool imported_array::may_have_nulls() const {
  return type_->layout <= array_layout::null || (array_->null_count != 0 && buffer(0) != nullptr);
}

bool imported_array::is_null(std::int64_t place) const {
  return type_->layout <= array_layout::null || (may_have_nulls() && !bit(0, place));
}

std::int64_t imported_array::integer(std::int64_t place) const {
  const bool is_signed = type_->layout == array_layout::dictionary
                             ? type_->has_signed_indices
                             : type_->layout != array_layout::unsigned_integer;
  switch (type_->width) {
    case 0:
      return bit(1, place) ? 1 : 0;
    case 1:
      return is_signed ? int{load<std::int8_t>(1, place)} : int{load<std::uint8_t>(1, place)};
    case 2:
      return is_signed ? int{load<std::int16_t>(1, place)} : int{load<std::uint16_t>(1, place)};
    case 4:
      return is_signed ? std::int64_t{load<std::int32_t>(1, place)}
                       : std::int64_t{load<std::uint32_t>(1, place)};
    default:
      return load<std::int64_t>(1, place);
  }
}

double imported_array::real(std::int64_t place) const {
  if (type_->width == 2)
    return from_half(load<std::uint16_t>(1, place));
  return type_->width == 4 ? load<float>(1, place) : load<double>(1, place);
}

std::int64_t imported_array::offset(std::int64_t number, std::int64_t place) const {
  return type_->width == 4 ? load<std::int32_t>(number, place) : load<std::int64_t>(number, place);
}

std::string_view imported_array::bytes(std::int64_t place) const {
  if (type_->layout == array_layout::byte_views)
    return viewed_bytes(place);
  if (type_->layout == array_layout::bytes) {
    return bytes_within(buffer(2),
                        checked_span(offset(1, place), offset(1, place + 1), offset(1, length())));
  }
  const auto width = static_cast<std::size_t>(type_->width);
  return bytes_within(buffer(1), {(array_->offset + place) * width, width});
}

// A view is a length, and then either up to 12 bytes or a prefix, a buffer's number and an offset.
// The last buffer has the sizes of those between it and the views.
std::string_view imported_array::viewed_bytes(std::int64_t place) const {
  constexpr std::int32_t most_inline = 12;
  const auto view = load<std::array<std::int32_t, 4>>(1, place);
  const auto [size, prefix, number, first] = view;
  if (size <= most_inline) {
    return bytes_within(buffer(1) + (array_->offset + place) * sizeof view + sizeof size,
                        checked_range(0, size, most_inline));
  }
  const char* const sizes = buffer(array_->n_buffers - 1);
  require(number >= 0 && number < array_->n_buffers - 3 && sizes != nullptr,
          "a view's buffer is missing");
  std::int64_t limit = 0;
  std::memcpy(&limit, sizes + number * sizeof limit, sizeof limit);
  return bytes_within(buffer(std::int64_t{2} + number), checked_range(first, size, limit));
}

imported_array imported_array::child(std::size_t number) const {
  if (type_->layout == array_layout::dictionary)
    return {type_->children.front(), array_->dictionary};
  require(array_->n_children == std::ssize(type_->children) && array_->children != nullptr,
          "an array has the wrong count of children");
  return {type_->children[number], array_->children[number]};
}

range imported_array::places_in(const imported_array& inner, std::int64_t place) const {
  switch (type_->layout) {
    case array_layout::structure:
      return checked_range(array_->offset + place, 1, inner.length());
    case array_layout::dictionary:
      return checked_range(integer(place), 1, inner.length());
    case array_layout::list:
      return checked_span(offset(1, place), offset(1, place + 1), inner.length());
    case array_layout::list_view:
      return checked_range(offset(1, place), offset(2, place), inner.length());
    default:
      return checked_range((array_->offset + place) * type_->width, type_->width, inner.length());
  }
}

}  // namespace troupe::internal
