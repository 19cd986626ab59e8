#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "learning/data/arrow/protocol.hpp"

namespace troupe::arrow_reader {

namespace protocol = internal::arrow_protocol;

/// Why a file cannot be read, in words for the user. Any other exception is taken for damage.
struct refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(const arrow::Status& status) {
  if (status.IsOutOfMemory())
    throw std::bad_alloc();
  if (status.IsNotImplemented())
    throw refusal("Apache Arrow cannot read it: " + status.message());
  if (!status.ok())
    throw std::runtime_error(status.message());
}

template <class Value>
Value checked(arrow::Result<Value> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace troupe::arrow_reader
