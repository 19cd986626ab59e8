#include "learning/data/csv/cells.hpp"

#include <algorithm>

#include "learning/base/byte_masks.hpp"
#include "learning/base/vectorised.hpp"
#include "learning/data/csv/cell_starts.hpp"

namespace troupe::internal {
namespace {

/// A bit for each separator among the 64 bytes from `first` on, or as many as there are.
std::uint64_t separators_from(std::string_view text, std::size_t first, char separator) {
  const auto search = [separator](byte_group group) { return group.equal(separator); };
  // The last bytes of a text are searched together with some before them.
  if (text.size() >= wide_mask_bytes) {
    const std::size_t start = std::min(first, text.size() - wide_mask_bytes);
    return wide_mask(text.data() + start, search) >> (first - start);
  }
  std::uint64_t mask = 0;
  for (std::size_t group = 0; group < text.size(); group += byte_group::size) {
    const std::size_t start =
        std::min(group, text.size() - std::min(text.size(), byte_group::size));
    mask |= std::uint64_t{search(byte_group(text, start))} << start;
  }
  return mask & ((std::uint64_t{1} << text.size()) - 1);
}

TROUPE_VECTORISED_WHOLE std::size_t find_starts(std::string_view text, char separator,
                                                std::vector<std::uint32_t>& starts) {
  std::size_t count = 1;
  for (std::size_t first = 0; first < text.size() && count <= most_columns;
       first += wide_mask_bytes) {
    if (starts.size() <= count + wide_mask_bytes)
      starts.resize(2 * (count + wide_mask_bytes));
    const std::uint64_t found = separators_from(text, first, separator);
    if (found != 0)
      count = list_cell_starts(found, first, starts.data() + count) - starts.data();
  }
  return count;
}

split_status split_plainly(std::string_view text, char separator, split_record& out) {
  out.cells.resize(out.bounds.find(text, separator));
  for (std::size_t place = 0; place < out.cells.size(); ++place)
    out.cells[place] = out.bounds.cell(text.data(), place);
  return out.cells.size() > most_columns ? split_status::too_many_cells : split_status::fine;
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

std::size_t cell_bounds::find(std::string_view text, char separator) {
  if (starts_.empty())
    starts_.resize(2);
  const std::size_t count = find_starts(text, separator, starts_);
  starts_[count] = static_cast<std::uint32_t>(text.size() + 1);
  return count;
}

split_status split_cells(std::string_view text, const record_syntax& syntax, quote_escape escape,
                         split_record& out) {
  const std::string_view separator = syntax.separator;
  out.unquoted.clear();
  if (separator.size() == 1 && (!syntax.quotes || text.find('"') == std::string_view::npos))
    return split_plainly(text, separator.front(), out);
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
