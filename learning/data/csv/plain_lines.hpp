#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace troupe::internal {

/// What the usual lines of a file look like.
struct line_shape {
  char separator = ',';
  /// Whether a quote has a meaning.
  bool quotes = true;
  std::size_t cells = 1;
  /// Whether they end in CRLF, and not in LF.
  bool is_crlf = false;

  std::size_t end_bytes() const { return is_crlf ? 2 : 1; }
};

/// Finds the ends and the cells of many lines in one pass. A *plain* line has the given shape, no
/// quote, no byte beyond ASCII, and none up to `\r` but its separators. Reusing one saves
/// allocations.
class plain_lines {
 public:
  /// Returns how many plain lines begin `text`, up to `most`. It may leave out those that end
  /// within the last 64 bytes, or past the first 64 KiB.
  std::size_t find(std::string_view text, const line_shape& usual, std::size_t most);

  // These are of the last `find`.

  /// Without its line end.
  std::string_view line(std::size_t number) const { return between(number, 0, cells_); }

  std::string_view cell(std::size_t number, std::size_t place) const {
    return between(number, place, place + 1);
  }

  /// Writes one cell of each of the first `count` lines.
  void copy_column(std::size_t place, std::size_t count, std::string_view* out) const;

 private:
  std::string_view between(std::size_t number, std::size_t first, std::size_t end) const {
    const std::uint16_t* const own = &starts_[number * stride_];
    return {text_ + own[first], std::size_t{own[end]} - own[first] - 1};
  }

  const char* text_ = nullptr;
  std::size_t cells_ = 0;
  /// Of `starts_`, for which an empty cell lies within a CRLF.
  std::size_t stride_ = 0;
  /// Where each cell begins, line by line, and then where another would.
  std::vector<std::uint16_t> starts_;
};

}  // namespace troupe::internal
