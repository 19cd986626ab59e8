#include "learning/data/text/text_file.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "config/units.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

using namespace std::string_view_literals;

constexpr auto nowhere = std::string_view::npos;
constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
constexpr std::size_t least_sample_lines = 16;

/// The first bytes of files that are taken for text by mistake.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> foreign_starts{{
    {"PK\x03\x04", "a zip archive or an Excel workbook"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"PAR1\x15", "a Parquet file"},
    {"\x28\xB5\x2F\xFD", "packed with zstd"},
    {"BZh91AY", "packed with bzip2"},
    {"\xFD\x37zXZ", "packed with xz"},
    {"\x1F\x8B", "packed with gzip twice"},
    {"\xFF\xFE\0\0"sv, "UTF-32"},
    {"\0\0\xFE\xFF"sv, "UTF-32"},
}};

/// Digits, separators and line ends leave zeros in UTF-16, mostly on one side of each pair.
text_encoding guess_utf16(std::string_view start) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t index = 0; index < start.size(); ++index)
    zeros[index % 2] += start[index] == 0 ? 1 : 0;
  const std::size_t side = zeros[1] > zeros[0] ? 1 : 0;
  if (zeros[side] * 16 <= start.size() || zeros[side] < 2 || zeros[side] < 4 * zeros[1 - side])
    return text_encoding::unknown;
  return side == 1 ? text_encoding::utf16le : text_encoding::utf16be;
}

}  // namespace

text_file::text_file(const std::filesystem::path& file, content_stream::origin allowed,
                     text_encoding encoding)
    : content_(file, allowed), name_(file == "-" ? "standard input" : file), encoding_(encoding) {
  read_into(buffer_, chunk_bytes);
  inspect_start();
  if (is_utf16()) {
    undecoded_.swap(buffer_);
    decode_utf16();
  }
  const std::string_view start = unread().substr(0, 4096);
  if (start.substr(0, start.find_first_of("\r\n")).find('\0') != nowhere)
    throw bad_input(
        "{}: is not text, as line 1 has a zero byte; check data.format and data.encoding", name_);
}

void text_file::inspect_start() {
  for (const auto& [start, kind] : foreign_starts) {
    if (buffer_.starts_with(start))
      throw bad_input("{}: is {}; save it as UTF-8 text, plain or gzip", name_, kind);
  }
  if (buffer_.starts_with(byte_order_mark))
    encoding_ = text_encoding::utf8;
  else if (buffer_.starts_with("\xFF\xFE"))
    encoding_ = text_encoding::utf16le;
  else if (buffer_.starts_with("\xFE\xFF"))
    encoding_ = text_encoding::utf16be;
  else if (encoding_ == text_encoding::unknown)
    encoding_ = guess_utf16(unread().substr(0, 4096));
  certain_ = encoding_ != text_encoding::unknown;
}

void text_file::read_into(std::string& out, std::size_t bytes) {
  const std::size_t held = out.size();
  out.resize(held + bytes);
  const std::size_t count = content_.read(std::as_writable_bytes(std::span{out}.subspan(held)));
  out.resize(held + count);
  ended_ = count < bytes;
}

void text_file::decode_utf16() {
  undecoded_.erase(0, append_utf16(undecoded_, encoding_ == text_encoding::utf16be, buffer_));
  // Half a character at the end garbles the last row.
  if (ended_ && !undecoded_.empty())
    buffer_ += '\0';
}

void text_file::read_more() {
  buffer_.erase(0, first_);
  dropped_bytes_ += std::exchange(first_, 0);
  // Doubling keeps the search for the end of a long line linear.
  read_into(is_utf16() ? undecoded_ : buffer_,
            std::clamp(buffer_.size(), chunk_bytes, most_record_bytes / 4));
  if (is_utf16())
    decode_utf16();
}

std::string_view text_file::sample() {
  while (!ended_ && unread().size() <= most_record_bytes &&
         count_line_ends(unread()) < least_sample_lines)
    read_more();
  std::string_view text = unread();
  if (ended_)
    return text;
  // A CR at the very end may be half of a CRLF.
  text.remove_suffix(1);
  if (count_line_ends(text) == 0)
    throw too_long();
  const std::size_t last = text.find_last_of("\r\n");
  return unread().substr(0, last + (unread().substr(last, 2) == "\r\n" ? 2 : 1));
}

std::string text_file::decode(std::string_view text) const {
  const bool latin1 =
      encoding_ == text_encoding::latin1 || (encoding_ == text_encoding::unknown && !is_utf8(text));
  return latin1 ? latin1_to_utf8(text) : std::string(text);
}

void text_file::skip(std::size_t bytes) {
  const std::string_view skipped = unread().substr(0, bytes);
  if (encoding_ == text_encoding::unknown && !is_ascii(skipped)) {
    encoding_ = is_utf8(skipped) ? text_encoding::utf8 : text_encoding::latin1;
    telling_line_ = line_;
  }
  line_ += count_line_ends(skipped);
  first_ += bytes;
}

bool text_file::next(const record_syntax& syntax, row_text& out) {
  while (!ended_ || !unread().empty()) {
    const auto found = unread().empty() ? std::nullopt : first_record(unread(), ended_, syntax);
    if (found ? found->text.size() > most_record_bytes : unread().size() > most_record_bytes + 1)
      throw too_long();
    if (!found) {
      read_more();
      continue;
    }
    const std::uint64_t place = dropped_bytes_ + first_;
    out = {found->text,          line_, found->lines, !is_utf16() && !content_.is_gzip(), place,
           place + found->stride};
    first_ += found->stride;
    line_ += found->lines;
    repeated_headers_ += found->kind == record_kind::header ? 1 : 0;
    separator_rows_ += found->kind == record_kind::separators ? 1 : 0;
    if (found->kind != record_kind::row)
      continue;
    if (!found->plain)
      decode_row(out);
    return true;
  }
  return false;
}

void text_file::decode_row(row_text& row) {
  row.garbled = row.text.find('\0') != nowhere;
  if (row.garbled)
    return;
  const text_encoding seeming = is_utf8(row.text) ? text_encoding::utf8 : text_encoding::latin1;
  if (encoding_ == text_encoding::unknown) {
    encoding_ = seeming;
    telling_line_ = row.line;
  }
  if (!certain_ && seeming != encoding_) {
    const bool utf8 = seeming == text_encoding::utf8;
    throw refuse(row.line,
                 fmt::format("the encoding is ambiguous: this line is {}valid UTF-8, but "
                             "line {} is{}; set data.encoding to \"utf-8\" or \"latin-1\"",
                             utf8 ? "" : "not ", telling_line_, utf8 ? " not" : ""));
  }
  if (encoding_ != text_encoding::latin1) {
    row.garbled = seeming != text_encoding::utf8;
    return;
  }
  converted_row_ = latin1_to_utf8(row.text);
  row.text = converted_row_;
  row.verbatim = false;
}

std::string text_file::describe_encoding() const {
  constexpr std::array names{"ASCII", "UTF-8", "Latin-1", "UTF-16LE", "UTF-16BE"};
  return fmt::format("{}{}", names.at(static_cast<std::size_t>(encoding_)),
                     content_.is_gzip() ? ", gzip" : "");
}

error text_file::refuse(std::uint64_t line, std::string_view reason) const {
  return bad_input("{}, line {}: {}", name_, line, reason);
}

error text_file::too_long() const {
  return refuse(line_,
                fmt::format("the line is longer than the limit of {}; is this the right file?",
                            format_size(most_record_bytes)));
}

}  // namespace troupe::internal
