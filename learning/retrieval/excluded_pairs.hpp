#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace troupe::internal {

/// Pairs of a query and an item that are not to be recommended. Each takes one hash.
class excluded_pairs {
 public:
  /// What stands for the query whose id is this cell, however a file spells it.
  static std::uint64_t query_key(std::string_view cell);

  /// A blank id is nobody's, so it adds nothing.
  void add(std::string_view query_cell, std::uint32_t item);

  bool contains(std::uint64_t query, std::uint32_t item) const;

  std::size_t size() const { return hashes_.size(); }

 private:
  absl::flat_hash_set<std::uint64_t> hashes_;
};

}  // namespace troupe::internal
