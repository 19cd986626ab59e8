#include "apps/watch/text_layout.hpp"

#include <utf8proc.h>

#include <algorithm>

#include "config/plain_text.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

/// Less than this is not worth wrapping into.
constexpr std::size_t least_room = 16;

/// Removes the first character of `text`, and returns its width.
std::size_t take_cells(std::string_view& text) {
  const utf8_character first(text);
  text.remove_prefix(first.text.size());
  return first.code < 0 ? 1 : static_cast<std::size_t>(utf8proc_charwidth(first.code));
}

std::size_t cells_of(std::string_view text) {
  std::size_t cells = 0;
  while (!text.empty())
    cells += take_cells(text);
  return cells;
}

}  // namespace

std::string_view clip_to(std::string_view text, std::size_t width) {
  std::size_t cells = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t before = text.size() - rest.size();
    cells += take_cells(rest);
    if (cells > width)
      return text.substr(0, before);
  }
  return text;
}

void text_page::add(std::string_view label, std::string_view text) {
  std::string start = plain_text(label);
  const std::string plain = plain_text(text);
  std::size_t indent = cells_of(start);
  const auto end_line = [&](std::string_view rest_of_line) {
    std::string& line = lines_.emplace_back(start.append(rest_of_line));
    line.erase(line.find_last_not_of(' ') + 1);
    start.assign(indent, ' ');
  };
  if (!plain.empty() && indent + std::min(least_room, cells_of(plain)) > width_) {
    indent = 4;
    end_line("");
  }
  const std::size_t room = std::max(width_, indent + 2) - indent;
  std::string_view rest = plain;
  do {
    std::size_t taken = clip_to(rest, room).size();
    if (const auto gap = rest.rfind(' ', taken); taken < rest.size() && gap != rest.npos && gap > 0)
      taken = gap;
    end_line(rest.substr(0, taken));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', taken), rest.size()));
  } while (!rest.empty());
}

void text_page::add_table(const std::vector<column>& columns, std::vector<row> rows) {
  if (rows.empty())
    return;
  row& titles = *rows.emplace(rows.begin());
  for (const column& each : columns)
    titles.push_back(each.title);
  const std::size_t last = columns.size() - 1;
  // One long name must not push the other columns out of sight.
  const std::size_t widest = std::max<std::size_t>(width_ / 5, 13);
  std::vector<std::size_t> widths(last);
  for (row& cells : rows) {
    for (std::size_t index = 0; index < last; ++index) {
      std::string& cell = cells.at(index) = plain_text(cells.at(index));
      if (cells_of(cell) > widest)
        cell = std::string(clip_to(cell, widest - 3)) + "...";
      widths[index] = std::max(widths[index], cells_of(cell));
    }
  }
  add_gap();
  for (const row& cells : rows) {
    std::string start;
    for (std::size_t index = 0; index < last; ++index) {
      const std::string padding(widths[index] - cells_of(cells[index]), ' ');
      start += columns[index].is_number ? padding + cells[index] : cells[index] + padding;
      start += "  ";
    }
    add(start, cells.at(last));
  }
}

}  // namespace troupe::internal
