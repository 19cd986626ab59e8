#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"
#include "learning/data/columns/file_reader.hpp"
#include "learning/data/content_stream.hpp"
#include "learning/data/text/records.hpp"
#include "learning/data/text/text_decoder.hpp"

namespace troupe::internal {

/// What to say of a row with bytes that are not UTF-8.
inline constexpr std::string_view not_utf8 =
    "holds a zero byte, or bytes that are no characters of UTF-8; correct them, or name the file's "
    "encoding in data.encoding, such as \"windows-1252\", \"shift_jis\" or \"utf-16\"";

/// A record that is a row, and where it was found.
struct row_text {
  /// As UTF-8.
  std::string_view text;
  /// Its first line, from 1.
  std::uint64_t line = 0;
  std::size_t lines = 1;
  /// Whether it has bytes that are no characters.
  bool garbled = false;
  /// As `record` has it.
  bool has_quotes = false;
};

/// Reads a file of text once, record by record, whatever its compression and encoding. Errors are
/// `bad_input` and name the file.
class text_file {
 public:
  /// `encoding` is from `read_encoding`. UTF-8's byte order mark overrules it.
  text_file(const std::filesystem::path& file, content_stream::origin allowed,
            std::string encoding);

  const std::string& name() const { return content_.source().name(); }

  /// Whole lines from the front of what is unread, enough to tell how the file is laid out. Of a
  /// pipe whose writer pauses, it may be a single one.
  std::string_view sample();

  /// Reads on, so that `sample` gives more. Returns false at the end of the file.
  bool extend_sample();

  /// Refuses the first `bytes` of `sample`, with the line, unless they are all characters.
  void require_characters(std::size_t bytes) const;

  /// Passes over the first `bytes` of `sample`, which must be characters.
  void skip(std::size_t bytes);

  /// The next row, whose text lasts until the next call. It is `later` only if not `waits`.
  row_status next(const record_syntax& syntax, row_text& out, bool waits = true);

  /// As `next`, but it is `later` rather than read on, so that the texts of earlier rows last.
  row_status next_at_hand(const record_syntax& syntax, row_text& out);

  /// What has been read of this piece and not yet given, for a caller that finds rows itself.
  std::string_view text_at_hand() const {
    return unread().substr(0, piece_end_ - std::min(next_byte(), piece_end_));
  }

  /// Passes over the first `bytes` of that, which are `count` rows of one line each.
  void pass_rows(std::size_t count, std::size_t bytes) {
    line_ += count;
    first_ += bytes;
  }

  /// These are a `file_reader`'s, for the text that follows what was skipped. Only a regular file
  /// of plain UTF-8 can be cut.
  std::vector<file_piece> cut(std::uint64_t bytes) const;
  void seek(const file_piece& piece, std::uint64_t first_line);
  std::optional<std::uint64_t> position() const;
  piece_report report() const;

  /// The line at which what is unread begins.
  std::uint64_t line() const { return line_; }

  /// Such as `UTF-8, gzip`.
  std::string describe_encoding() const;

  /// `<file>, line <line>: <reason>`.
  error refuse(std::uint64_t line, std::string_view reason) const;

 private:
  std::string_view unread() const { return std::string_view(buffer_).substr(first_); }
  bool is_plain() const { return !decoder_ && content_.packing().empty(); }
  std::uint64_t next_byte() const { return dropped_bytes_ + first_; }
  byte_source& input() const { return piece_input_ ? *piece_input_ : content_.source(); }

  void pass_line_end();
  void read_into(std::string& out, std::chrono::milliseconds patience);
  void read_more();
  void decode();
  void refuse_other_than_text() const;
  error too_long() const;

  content_stream content_;
  /// Takes the place of `content_` after a `seek`.
  std::unique_ptr<byte_source> piece_input_;
  std::string encoding_;
  /// None for UTF-8.
  std::optional<text_decoder> decoder_;

  std::string buffer_;
  std::size_t first_ = 0;
  /// How much text came before `buffer_`.
  std::uint64_t dropped_bytes_ = 0;
  /// What `decoder_` has not yet put in `buffer_`.
  std::string undecoded_;
  bool ended_ = false;
  std::uint64_t line_ = 1;

  /// What was skipped before the rows.
  std::uint64_t head_bytes_ = 0;
  std::uint64_t head_lines_ = 0;
  /// Records that begin here or later are another piece's.
  std::uint64_t piece_end_ = UINT64_MAX;
  std::uint64_t first_line_ = 1;
  piece_report report_;
};

}  // namespace troupe::internal
