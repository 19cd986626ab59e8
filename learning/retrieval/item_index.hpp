#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace troupe::internal {

struct scored_item {
  /// Items are numbered in the order in which they were added.
  std::uint32_t number = 0;
  float score = 0;

  bool operator==(const scored_item&) const = default;
};

/// Whether an item is to be left out of a query's results.
using item_filter = std::function<bool(std::size_t query, std::uint32_t item)>;

/// Items' vectors and ids, for exact search by the dot product. Once it is filled, any number of
/// threads may search it at once.
class item_index {
 public:
  explicit item_index(std::size_t width) : width_(width) {}

  /// Returns false, and adds nothing, if it has an item with that key.
  bool add(std::uint64_t key, std::string id, std::span<const float> vector);

  std::size_t size() const { return ids_.size(); }
  const std::string& id_of(std::uint32_t number) const { return ids_[number]; }
  std::optional<std::uint32_t> find(std::uint64_t key) const;

  /// How many queries to search for at a time, so that their scores and results stay small.
  std::size_t queries_at_once(std::size_t count) const;

  /// For each of the vectors in `queries`, the `count` items that score highest, or all if they are
  /// fewer. The best is first, and of equals the one that was added first. `leaves_out` may be
  /// empty. A score that is not finite is `bad_input`.
  std::vector<std::vector<scored_item>> search(std::span<const float> queries, std::size_t count,
                                               const item_filter& leaves_out = {}) const;

 private:
  std::size_t width_;
  /// The vectors, in blocks of which each is multiplied at once. All but the last are full.
  std::vector<std::vector<float>> blocks_;
  std::vector<std::string> ids_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> numbers_;
};

}  // namespace troupe::internal
