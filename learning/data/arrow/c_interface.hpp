#pragma once

// The structures of Arrow's C data and stream interfaces, whose specification fixes their layout.

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

// NOLINTEND(readability-identifier-naming)

namespace troupe::internal {

/// Owns one of those, which is empty while its `release` is null.
template <class Structure>
struct arrow_owned {
  arrow_owned() = default;
  explicit arrow_owned(Structure& taken) : value(taken) { taken.release = nullptr; }
  arrow_owned(arrow_owned&& other) noexcept : arrow_owned(other.value) {}
  arrow_owned& operator=(arrow_owned&&) = delete;

  ~arrow_owned() {
    if (value.release != nullptr)
      value.release(&value);
  }

  Structure value{};
};

}  // namespace troupe::internal
