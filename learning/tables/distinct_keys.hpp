#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {

/// Numbers distinct keys in the order in which they first appear. It keeps its memory from one
/// batch to the next.
class key_numbering {
 public:
  /// Forgets all keys, and makes room for `most` distinct ones.
  void reset(std::size_t most);

  /// A new key gets the next number.
  std::uint32_t number_of(std::uint64_t key) {
    for (std::size_t place = mix_key(key) & mask_;; place = (place + 1) & mask_) {
      const std::uint32_t number = places_[place];
      if (number == vacant) {
        keys_.push_back(key);
        return places_[place] = static_cast<std::uint32_t>(keys_.size() - 1);
      }
      if (keys_[number] == key)
        return number;
    }
  }

  /// Starts afresh with these entries' keys, and gives `numbers` that of each entry.
  void number_all(std::span<const key_entry> entries, std::vector<std::uint32_t>& numbers);

  /// By number.
  std::span<const std::uint64_t> keys() const { return keys_; }

 private:
  static constexpr std::uint32_t vacant = 0xFFFF'FFFF;

  std::vector<std::uint32_t> places_;
  std::size_t mask_ = 0;
  std::vector<std::uint64_t> keys_;
};

/// The distinct keys of one Worker's rows, in one run for each Server.
class batch_keys {
 public:
  explicit batch_keys(std::uint32_t servers) : ends_(servers) {}

  void index(std::span<const key_entry> entries);

  std::span<const std::uint64_t> keys() const { return keys_; }

  /// For each key, how often it occurs, and the field of one of its entries.
  std::span<const std::uint32_t> occurrences() const { return occurrences_; }
  std::span<const std::uint32_t> fields() const { return fields_; }

  /// For each Server, where its keys end.
  const std::vector<std::uint32_t>& ends() const { return ends_; }

  /// For each entry, the place of its key in `keys`.
  std::span<const std::uint32_t> slots() const { return slots_; }

 private:
  void group_by_server();

  key_numbering numbering_;
  /// For each number, first its Server and then its place in `keys_`.
  std::vector<std::uint32_t> places_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint32_t> occurrences_;
  std::vector<std::uint32_t> fields_;
  std::vector<std::uint32_t> ends_;
  std::vector<std::uint32_t> slots_;
};

}  // namespace troupe::internal
