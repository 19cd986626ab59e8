#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/data/text/extracted_rows.hpp"

namespace troupe::internal {

/// How the cache shortens rows. If each of a row's numbers is missing, or whole and within ±32,767,
/// they take 16 bits each and are followed by a mark. Any other row stays as it is.
class row_packing {
 public:
  /// `numbers` is `row_format::number_words`.
  explicit row_packing(std::size_t numbers) : numbers_(numbers < 2 ? 0 : numbers) {}

  bool shortens_rows() const { return numbers_ > 0; }

  // These two change `words` and `word_ends`.

  void pack(extracted_rows& rows) const;
  void unpack(extracted_rows& rows) const;

  /// Makes the first `count` of `rows` point to their unpacked words, which it may put in
  /// `storage`. It asks memory for the next few.
  void unpack(std::span<ready_row> rows, std::size_t count,
              std::vector<std::uint64_t>& storage) const;

  /// The start of a stored row that holds at least its first `count` words, and can be unpacked.
  row_words start_of(row_words stored, std::size_t count) const;

 private:
  /// 0 if no row would become shorter.
  std::size_t numbers_;
};

}  // namespace troupe::internal
