#include "learning/data/csv/plain_lines.hpp"

#include <algorithm>
#include <bit>

#include "learning/base/byte_masks.hpp"
#include "learning/base/vectorised.hpp"
#include "learning/data/csv/cell_starts.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED_WHOLE std::size_t split_plain_lines(std::string_view text, line_shape usual,
                                                      std::size_t stride, std::size_t most,
                                                      std::uint16_t* starts) {
  const char quote = usual.quotes ? '"' : '\n';
  std::size_t lines = 0;
  std::size_t count = 1;
  for (std::size_t first = 0;
       first + wide_mask_bytes <= text.size() && count <= (lines + 1) * stride;
       first += wide_mask_bytes) {
    const std::uint64_t separators =
        wide_mask(&text[first], [&](byte_group group) { return group.equal(usual.separator); });
    const std::uint64_t ends = separators | wide_mask(&text[first], [&](byte_group group) {
                                 return group.control_or(quote);
                               });
    const std::size_t earlier = count;
    count = list_cell_starts(ends, first, starts + count) - starts;
    for (std::uint64_t others = ends & ~separators; others != 0; others &= others - 1) {
      const std::size_t place = first + std::countr_zero(others);
      if (usual.is_crlf && text.substr(place).starts_with("\r\n"))
        continue;
      const std::size_t number = earlier + std::popcount(ends & ~others & (others - 1));
      if (text[place] != '\n' || number != (lines + 1) * stride ||
          (usual.is_crlf && text[place - 1] != '\r') || ++lines == most)
        return lines;
    }
  }
  return lines;
}

}  // namespace

std::size_t plain_lines::find(std::string_view text, const line_shape& usual, std::size_t most) {
  text = text.substr(0, most == 0 ? 0 : UINT16_MAX);
  text_ = text.data();
  cells_ = usual.cells;
  stride_ = usual.cells + usual.end_bytes() - 1;
  starts_.resize(
      std::max(starts_.size(), std::min(most * stride_, text.size()) + 1 + wide_mask_bytes));
  return split_plain_lines(text, usual, stride_, most, starts_.data());
}

void plain_lines::copy_column(std::size_t place, std::size_t count, std::string_view* out) const {
  // Copies, since for all the compiler knows a cell might be stored over a member.
  const char* const text = text_;
  const std::size_t stride = stride_;
  const std::uint16_t* const starts = starts_.data();
#pragma GCC unroll 4
  for (std::size_t number = 0; number < count; ++number) {
    const std::uint16_t* const own = starts + place + number * stride;
    out[number] = {text + own[0], std::size_t{own[1]} - own[0] - 1};
  }
}

}  // namespace troupe::internal
