#include "learning/data/text/text_file.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "config/units.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

using namespace std::literals;

constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
/// Each node that has a piece of a file reads the file's start too, and a little past its piece.
/// Small chunks of a piece also leave room in the processor's cache for what is made of them.
constexpr std::size_t small_chunk_bytes = std::size_t{64} << 10U;
constexpr std::size_t overrun_bytes = std::size_t{4} << 10U;

constexpr std::size_t least_sample_lines = 16;
/// A sample has this many if they come within a chunk.
constexpr std::size_t usual_sample_lines = 300;

/// How long a pipe's writer is given to fill a chunk where that is worth waiting for: at the start,
/// and within a long line.
constexpr auto chunk_patience = 200ms;
/// A writer that is silent for this long may be waiting for an answer.
constexpr auto pause = 1ms;

/// The first bytes of files that are taken for text by mistake.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> foreign_starts{{
    {"\xD0\xCF\x11\xE0", "an Excel workbook; save it as UTF-8 text"},
    {"PAR1\x15", "a Parquet file; set data.format to \"parquet\""},
    {"ARROW1\0"sv, "an Arrow file; set data.format to \"arrow\""},
    {"\xFF\xFF\xFF\xFF", "an Arrow stream, or no text; set data.format to \"arrow\""},
    {"\x1F\x8B", "packed twice; save it as UTF-8 text"},
}};

}  // namespace

text_file::text_file(const std::filesystem::path& file, content_stream::origin allowed,
                     std::string encoding)
    : content_(file, allowed), encoding_(std::move(encoding)) {
  read_into(buffer_, chunk_patience);
  if (buffer_.starts_with(byte_order_mark))
    encoding_.clear();
  if (!encoding_.empty()) {
    decoder_.emplace(encoding_);
    undecoded_.swap(buffer_);
    decode();
  }
  refuse_other_than_text();
}

void text_file::refuse_other_than_text() const {
  for (const auto& [start, kind] : foreign_starts) {
    if (buffer_.starts_with(start))
      throw bad_input("{}: is {}", name(), kind);
  }
  const std::string_view start = unread().substr(0, 4096);
  if (start.substr(0, start.find_first_of("\r\n")).find('\0') != std::string_view::npos) {
    throw refuse(
        1,
        "has a zero byte, so the file is not text in UTF-8; check data.format, or name its "
        "encoding in data.encoding, such as \"utf-16\"");
  }
}

void text_file::read_into(std::string& out, std::chrono::milliseconds patience) {
  using clock = std::chrono::steady_clock;
  std::size_t filled = out.size();
  const std::uint64_t read = dropped_bytes_ + buffer_.size();
  const bool is_small = piece_input_ || (content_.stored_bytes() > 0 && read < chunk_bytes);
  const std::size_t usual =
      std::clamp<std::uint64_t>(piece_end_ - std::min(read, piece_end_), overrun_bytes,
                                is_small ? small_chunk_bytes : chunk_bytes);
  // Doubling keeps the search for the end of a long line linear.
  out.resize(filled + std::clamp(buffer_.size(), usual, most_record_bytes / 4));
  const auto read_some = [&] {
    const std::size_t count =
        input().read_some(std::as_writable_bytes(std::span{out}.subspan(filled)));
    filled += count;
    ended_ = count == 0;
  };
  read_some();
  const auto deadline = clock::now() + patience;
  while (!ended_ && filled < out.size() &&
         input().is_ready(std::max(
             0ms, std::chrono::duration_cast<std::chrono::milliseconds>(deadline - clock::now()))))
    read_some();
  out.resize(filled);
}

void text_file::decode() {
  if (decoder_->decode(undecoded_, buffer_) && (!ended_ || undecoded_.empty()))
    return;
  throw refuse(line_ + count_line_ends(unread()),
               fmt::format("holds bytes that are no characters of {}; correct them, or name the "
                           "file's own encoding in data.encoding",
                           encoding_));
}

void text_file::read_more() {
  buffer_.erase(0, first_);
  dropped_bytes_ += std::exchange(first_, 0);
  read_into(decoder_ ? undecoded_ : buffer_, buffer_.size() >= chunk_bytes ? chunk_patience : 0ms);
  if (decoder_)
    decode();
}

std::string_view text_file::sample() {
  // A CR at the very end may be half of a CRLF.
  const auto certain = [&] {
    return unread().substr(0, unread().size() - (unread().ends_with('\r') ? 1 : 0));
  };
  const auto wants_more = [&] {
    const std::size_t lines = count_line_ends(certain());
    const bool is_short = content_.stored_bytes() > 0 && unread().size() < chunk_bytes;
    return lines == 0 ||
           (lines < (is_short ? usual_sample_lines : least_sample_lines) && input().is_ready(0ms));
  };
  while (!ended_ && unread().size() <= most_record_bytes && wants_more())
    read_more();
  if (ended_)
    return unread();
  const std::size_t last = certain().find_last_of("\r\n");
  if (last == std::string_view::npos)
    throw too_long();
  return unread().substr(0, last + 1);
}

bool text_file::extend_sample() {
  if (ended_)
    return false;
  if (unread().size() > most_record_bytes)
    throw refuse(line_, fmt::format("no row follows within {}; is this the right file?",
                                    format_size(most_record_bytes)));
  read_more();
  return true;
}

void text_file::require_characters(std::size_t bytes) const {
  const std::string_view text = unread().substr(0, bytes);
  if (const std::size_t good = count_character_bytes(text); good < text.size())
    throw refuse(line_ + count_line_ends(text.substr(0, good)), not_utf8);
}

void text_file::skip(std::size_t bytes) {
  require_characters(bytes);
  line_ += count_line_ends(unread().substr(0, bytes));
  first_ += bytes;
  head_bytes_ = next_byte();
  head_lines_ = line_ - 1;
}

row_status text_file::next(const record_syntax& syntax, row_text& out, bool waits) {
  for (;;) {
    const row_status found = next_at_hand(syntax, out);
    if (found != row_status::later || (!waits && !input().is_ready(pause)))
      return found;
    read_more();
  }
}

/// Flattened, since it runs for each row, and a record is slow to pass through memory.
[[gnu::flatten]] row_status text_file::next_at_hand(const record_syntax& syntax, row_text& out) {
  while (next_byte() < piece_end_ && (!ended_ || !unread().empty())) {
    const auto found = unread().empty() ? std::nullopt : first_record(unread(), ended_, syntax);
    if (found ? found->text.size() > most_record_bytes : unread().size() > most_record_bytes + 1)
      throw too_long();
    if (!found)
      return row_status::later;
    out = {found->text, line_, found->lines, false, found->has_quotes};
    first_ += found->stride;
    line_ += found->lines;
    report_.repeated_headers += found->kind == record_kind::header ? 1 : 0;
    report_.separator_rows += found->kind == record_kind::separators ? 1 : 0;
    if (found->kind != record_kind::row)
      continue;
    out.garbled = !found->plain && count_character_bytes(out.text) < out.text.size();
    return row_status::row;
  }
  return row_status::end;
}

std::vector<file_piece> text_file::cut(std::uint64_t bytes) const {
  const std::uint64_t size = content_.stored_bytes();
  std::vector<file_piece> pieces{{.bytes = size}};
  if (!is_plain() || bytes >= size)
    return pieces;
  for (std::uint64_t first = head_bytes_ + bytes; first < size; first += bytes) {
    pieces.back().end = first;
    pieces.back().bytes = first - pieces.back().first;
    pieces.push_back({.first = first, .bytes = size - first});
  }
  return pieces;
}

void text_file::seek(const file_piece& piece, std::uint64_t first_line) {
  const bool is_exact = piece.first <= head_bytes_ || piece.first >= piece.end;
  // The byte before a piece shows whether a line begins with it.
  dropped_bytes_ = is_exact ? std::max(head_bytes_, piece.first) : piece.first - 1;
  piece_input_ = content_.stored_from(dropped_bytes_, piece.end);
  piece_end_ = piece.end;
  buffer_.clear();
  first_ = 0;
  ended_ = false;
  first_line_ = first_line;
  line_ = first_line + (piece.first == 0 ? head_lines_ : 0);
  if (!is_exact)
    pass_line_end();
  report_ = {.first = is_exact ? piece.first : next_byte()};
}

void text_file::pass_line_end() {
  for (;;) {
    first_ += std::min(unread().find_first_of("\r\n"), unread().size());
    if (ended_ || unread().size() >= 2)
      break;
    read_more();
  }
  first_ += std::min<std::size_t>(unread().starts_with("\r\n") ? 2 : 1, unread().size());
}

std::optional<std::uint64_t> text_file::position() const {
  return is_plain() ? std::optional{next_byte()} : std::nullopt;
}

piece_report text_file::report() const {
  piece_report whole = report_;
  whole.end = next_byte();
  whole.lines = line_ - first_line_;
  return whole;
}

std::string text_file::describe_encoding() const {
  return fmt::format("{}{}{}", encoding_.empty() ? "UTF-8" : encoding_,
                     content_.packing().empty() ? "" : ", ", content_.packing());
}

error text_file::refuse(std::uint64_t line, std::string_view reason) const {
  return bad_input("{}, line {}: {}", name(), line, reason);
}

error text_file::too_long() const {
  return refuse(line_,
                fmt::format("the line is longer than the limit of {}; is this the right file?",
                            format_size(most_record_bytes)));
}

}  // namespace troupe::internal
