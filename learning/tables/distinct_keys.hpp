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
  /// Forgets all keys. It grows if many more than `expected` distinct ones come.
  void reset(std::size_t expected);

  /// A new key gets the next number.
  std::uint32_t number_of(std::uint64_t key);

  /// The same for each of `keys`, and much faster.
  void number_more(std::span<const std::uint64_t> keys, std::span<std::uint32_t> numbers);
  void number_more(std::span<const key_entry> entries, std::span<std::uint32_t> numbers);

  /// Starts afresh with these entries' keys, and gives `numbers` that of each entry.
  void number_all(std::span<const key_entry> entries, std::vector<std::uint32_t>& numbers);

  /// By number.
  std::span<const std::uint64_t> keys() const { return {keys_.data(), count_}; }

 private:
  void make_room(std::size_t more);

  template <class Element>
  void number_each(std::span<const Element> elements, std::uint32_t* numbers);

  /// A hash table of numbers, probed linearly. Its size is a power of two.
  std::vector<std::uint32_t> places_;
  /// Longer than `count_`, by the room that was made.
  std::vector<std::uint64_t> keys_;
  std::uint32_t count_ = 0;
};

/// The distinct keys of one Worker's rows, in one run for each Server.
class batch_keys {
 public:
  explicit batch_keys(std::uint32_t servers) : ends_(servers) {}

  void index(std::span<const key_entry> entries);

  std::span<const std::uint64_t> keys() const { return keys_; }

  /// Writes, for each key, how often it occurs and the field of one of its entries. The entries
  /// that were indexed must still be there.
  void count(std::span<std::uint32_t> occurrences, std::span<std::uint32_t> fields) const;

  /// For each Server, where its keys end.
  const std::vector<std::uint32_t>& ends() const { return ends_; }

  /// For each entry, the place of its key in `keys`.
  std::span<const std::uint32_t> slots() const { return slots_; }

 private:
  struct scratch;

  void group_by_server(scratch& work);

  std::span<const key_entry> entries_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint32_t> ends_;
  std::vector<std::uint32_t> slots_;
};

}  // namespace troupe::internal
