#include "learning/data/text/records.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "learning/base/byte_masks.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

/// The first line end, or quote if asked, from `first` on, or the size of `text`. Clears `plain` on
/// passing an unusual byte.
std::size_t next_stop(std::string_view text, std::size_t first, bool at_quotes, bool& plain) {
  const char quote = at_quotes ? '"' : '\n';
  // Long strides pass the usual bytes, with few branches to mispredict.
  for (; first + wide_mask_bytes <= text.size(); first += wide_mask_bytes) {
    const std::uint64_t found = wide_mask(text.data() + first, [quote](byte_group each) {
      return each.unusual_or('\n', '\r', quote);
    });
    if (found == 0)
      continue;
    first += std::countr_zero(found);
    if (text[first] == '\n')
      return first;
    break;
  }
  unsigned unusual = 0;
  for (; first < text.size(); first += byte_group::size) {
    const byte_group group(text, first);
    const unsigned stops = group.equal('\n') | group.equal('\r') | group.equal(quote);
    if (stops != 0) {
      unusual |= group.unusual() & (stops ^ (stops - 1));
      first += std::countr_zero(stops);
      break;
    }
    unusual |= group.unusual();
  }
  plain = plain && unusual == 0;
  return std::min(first, text.size());
}

bool opens_cell(std::string_view text, std::size_t quote, std::string_view separator) {
  while (quote > 0 && is_padding(text[quote - 1], separator))
    --quote;
  return quote == 0 || text.substr(0, quote).ends_with(separator);
}

/// Where the record ends, which is the size of `text` if more text might change that. `npos` if
/// its quotes are wrong.
std::size_t quoted_record_end(std::string_view text, std::size_t quote, bool is_last,
                              std::string_view separator, quote_escape escape) {
  bool plain = true;
  std::size_t place = quote;
  while (place < text.size() && text[place] == '"') {
    if (opens_cell(text, place, separator)) {
      place = closing_quote(text.substr(0, most_record_bytes), place, escape);
      if (place == std::string_view::npos)
        return is_last || text.size() > most_record_bytes ? std::string_view::npos : text.size();
      do {
        ++place;
      } while (place < text.size() && is_padding(text[place], separator));
      if (place < text.size() && !text.substr(place).starts_with(separator) &&
          text[place] != '\n' && text[place] != '\r')
        return std::string_view::npos;
    } else {
      ++place;
    }
    place = next_stop(text, place, true, plain);
  }
  return place;
}

bool is_comment(std::string_view text, const record_syntax& syntax) {
  return !syntax.comment.empty() && text.substr(std::min(text.find_first_not_of(' '), text.size()))
                                        .starts_with(syntax.comment);
}

record_kind kind_of(std::string_view text, const record_syntax& syntax) {
  // DOS programs end a file with Ctrl-Z.
  const auto is_blank = [&](char byte) {
    return byte == ' ' || byte == '\x1A' || (byte == '\t' && syntax.tabs_are_blank);
  };
  if (std::ranges::all_of(text, is_blank))
    return syntax.blanks_are_rows && text != "\x1A" ? record_kind::row : record_kind::blank;
  if (!syntax.separators_are_rows && std::ranges::all_of(text, [&](char byte) {
        return std::ranges::find(syntax.separator, byte) != syntax.separator.end() ||
               is_blank(byte);
      }))
    return record_kind::separators;
  return text == syntax.header ? record_kind::header : record_kind::row;
}

}  // namespace

/// Flattened, since it runs for each row, and the compiler otherwise calls even `substr`.
[[gnu::flatten]] std::optional<record> first_record(std::string_view text, bool is_last,
                                                    const record_syntax& syntax) {
  record found;
  // Joining files leaves their marks at the starts of lines.
  while (text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
    found.stride += byte_order_mark.size();
  }
  const bool comment = is_comment(text, syntax);
  std::size_t end = next_stop(text, 0, syntax.quotes && !comment, found.plain);
  if (end < text.size() && text[end] == '"') {
    found.has_quotes = true;
    const std::size_t quote = std::exchange(end, next_stop(text, end, false, found.plain));
    const std::string_view line = text.substr(0, end);
    const bool is_escaped =
        may_have_backslashes(line, syntax) &&
        quoted_record_end(line, quote, true, syntax.separator, quote_escape::backslash) == end;
    const std::size_t whole = is_escaped ? end
                                         : quoted_record_end(text, quote, is_last, syntax.separator,
                                                             quote_escape::doubled);
    while (whole != std::string_view::npos && end < whole) {
      found.lines += text.substr(end, 2) == "\r\n" ? 0 : 1;
      end = next_stop(text, end + 1, false, found.plain);
    }
  }
  // A CR that ends the text may be half of a CRLF.
  if (!is_last && (end == text.size() || text.substr(end) == "\r"))
    return std::nullopt;
  found.text = text.substr(0, end);
  found.stride += std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  found.kind = comment ? record_kind::comment : kind_of(found.text, syntax);
  return found;
}

[[gnu::flatten]] bool is_row(std::string_view line, const record_syntax& syntax) {
  return !is_comment(line, syntax) && kind_of(line, syntax) == record_kind::row;
}

std::size_t closing_quote(std::string_view text, std::size_t open, quote_escape escape) {
  if (escape == quote_escape::backslash) {
    std::size_t place = text.find_first_of("\"\\", open + 1);
    while (place != std::string_view::npos && text[place] == '\\')
      place = text.find_first_of("\"\\", place + 2);
    return place;
  }
  std::size_t place = text.find('"', open + 1);
  while (place != std::string_view::npos && place + 1 < text.size() && text[place + 1] == '"')
    place = text.find('"', place + 2);
  return place;
}

std::size_t count_line_ends(std::string_view text) {
  std::size_t count = 0;
  bool plain = true;
  for (std::size_t end = next_stop(text, 0, false, plain); end < text.size();
       end = next_stop(text, end + 1, false, plain))
    count += text.substr(end, 2) == "\r\n" ? 0 : 1;
  return count;
}

}  // namespace troupe::internal
