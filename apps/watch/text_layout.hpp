#pragma once

// Lays out text by the cells that it takes on a terminal.

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::internal {

inline constexpr std::size_t unlimited_width = std::numeric_limits<std::size_t>::max();

/// The longest start of `text` that fits.
std::string_view clip_to(std::string_view text, std::size_t width);

/// Lines of text. All that goes in is made plain, so no name can steer the terminal.
class text_page {
 public:
  struct column {
    std::string title;
    bool is_number = false;
  };

  using row = std::vector<std::string>;

  explicit text_page(std::size_t width) : width_(width) {}

  /// Breaks `text` between words, with later lines indented as far as `label` reaches.
  void add(std::string_view label, std::string_view text);

  /// Adds nothing if there are no rows. The last column takes what room is left.
  void add_table(const std::vector<column>& columns, std::vector<row> rows);

  void add_gap() { lines_.emplace_back(); }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::size_t width_;
  std::vector<std::string> lines_;
};

}  // namespace troupe::internal
