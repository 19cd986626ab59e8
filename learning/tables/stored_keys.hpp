#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learning/base/safetensors.hpp"

namespace troupe::internal {

/// Tells whether any of some tables in model files has a row for a key. It is a `key_lookup`.
class stored_keys {
 public:
  /// `tensor` holds a table's keys, ascending.
  void add(const safetensors_file& file, const std::string& tensor) {
    tables_.push_back(files_.emplace_back(file).keys_in_place(tensor));
  }

  bool operator()(std::uint64_t key) const {
    return std::ranges::any_of(tables_,
                               [key](auto keys) { return std::ranges::binary_search(keys, key); });
  }

 private:
  /// They keep the keys mapped.
  std::vector<safetensors_file> files_;
  std::vector<std::span<const std::uint64_t>> tables_;
};

}  // namespace troupe::internal
