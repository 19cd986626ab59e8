#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "learning/data/arrow/imported_type.hpp"

namespace troupe::internal {

/// Reads an array of Arrow's C data interface, and refers to it and its type. The interface does
/// not say how long a buffer is, so the array's length and its last offset are taken on trust. All
/// else is checked against those, and thrown as `arrow_protocol::malformed_frame`. A *place* counts
/// from the array's offset, and must be below its length.
class imported_array {
 public:
  imported_array(const imported_type& type, const ArrowArray* array);

  const imported_type& type() const { return *type_; }
  std::int64_t length() const { return array_->length; }

  bool may_have_nulls() const;
  bool is_null(std::int64_t place) const;

  /// A boolean, an integer, a time or a dictionary's index.
  std::int64_t integer(std::int64_t place) const;
  double real(std::int64_t place) const;
  /// Those of a text, a binary value or a decimal.
  std::string_view bytes(std::int64_t place) const;

  /// A struct's field, or the values of a list or a dictionary.
  imported_array child(std::size_t number) const;

  /// The places that a value of this array has in `inner`, which is its child.
  range places_in(const imported_array& inner, std::int64_t place) const;

 private:
  const char* buffer(std::int64_t number) const {
    return static_cast<const char*>(array_->buffers[number]);
  }

  /// Buffers need not be aligned.
  template <class Value>
  Value load(std::int64_t number, std::int64_t place) const {
    Value value{};
    std::memcpy(&value, buffer(number) + (array_->offset + place) * sizeof value, sizeof value);
    return value;
  }

  bool bit(std::int64_t number, std::int64_t place) const;
  std::int64_t offset(std::int64_t number, std::int64_t place) const;
  std::string_view viewed_bytes(std::int64_t place) const;

  const imported_type* type_;
  const ArrowArray* array_;
};

}  // namespace troupe::internal
