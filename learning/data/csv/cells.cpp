#include "learning/data/csv/cells.hpp"

#include <algorithm>
#include <bit>

#include "learning/base/byte_masks.hpp"

namespace troupe::internal {
namespace {

split_status split_plainly(std::string_view text, char separator,
                           std::vector<std::string_view>& cells) {
  // Rows mostly have as many cells as the last, so the list keeps its size.
  std::size_t count = 0;
  std::size_t start = 0;
  for (std::size_t first = 0; first < text.size() && count < most_columns;
       first += byte_group::size) {
    for (unsigned found = byte_group(text, first).equal(separator); found != 0;
         found &= found - 1) {
      const std::size_t end = first + std::countr_zero(found);
      if (count == cells.size())
        cells.emplace_back();
      cells[count++] = {text.data() + start, end - start};
      start = end + 1;
    }
  }
  cells.resize(count + 1);
  cells.back() = text.substr(start);
  return cells.size() > most_columns ? split_status::too_many_cells : split_status::fine;
}

std::size_t skip_padding(std::string_view text, std::size_t place, std::string_view separator) {
  while (place < text.size() && is_padding(text[place], separator))
    ++place;
  return place;
}

/// `storage` must have room, so that earlier results stay valid.
std::string_view unescape(std::string_view inside, quote_escape escape, std::string& storage) {
  const char mark = escape == quote_escape::doubled ? '"' : '\\';
  if (inside.find(mark) == std::string_view::npos)
    return inside;
  const std::size_t first = storage.size();
  for (std::size_t index = 0; index < inside.size(); ++index) {
    // The closing quote was found, so something follows each mark.
    if (inside[index] == mark && (inside[index + 1] == mark || inside[index + 1] == '"'))
      ++index;
    storage += inside[index];
  }
  return std::string_view(storage).substr(first);
}

}  // namespace

split_status split_cells(std::string_view text, const record_syntax& syntax, quote_escape escape,
                         split_record& out) {
  const std::string_view separator = syntax.separator;
  out.unquoted.clear();
  if (separator.size() == 1 && (!syntax.quotes || text.find('"') == std::string_view::npos))
    return split_plainly(text, separator.front(), out.cells);
  out.cells.clear();
  out.unquoted.reserve(text.size());
  for (std::size_t start = 0; start <= text.size();) {
    if (out.cells.size() == most_columns)
      return split_status::too_many_cells;
    const std::size_t open = skip_padding(text, start, separator);
    if (!syntax.quotes || open == text.size() || text[open] != '"') {
      const std::size_t end = std::min(text.find(separator, open), text.size());
      out.cells.push_back(text.substr(start, end - start));
      start = end + separator.size();
      continue;
    }
    const std::size_t close = closing_quote(text, open, escape);
    if (close == std::string_view::npos)
      return split_status::bad_quotes;
    const std::size_t end = skip_padding(text, close + 1, separator);
    if (end < text.size() && !text.substr(end).starts_with(separator))
      return split_status::bad_quotes;
    out.cells.push_back(unescape(text.substr(open + 1, close - open - 1), escape, out.unquoted));
    start = end + separator.size();
  }
  return split_status::fine;
}

}  // namespace troupe::internal
