#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "config/error.hpp"
#include "learning/data/content_stream.hpp"
#include "learning/data/text/records.hpp"

namespace troupe::internal {

/// `unknown` while a file has shown nothing but ASCII.
enum class text_encoding : std::uint8_t { unknown, utf8, latin1, utf16le, utf16be };

/// The values of `data.encoding`, in the order of `text_encoding`.
inline constexpr std::array<std::string_view, 5> encoding_names{"auto", "utf-8", "latin-1",
                                                                "utf-16le", "utf-16be"};

/// A record that is a row, and where it was found.
struct row_text {
  /// As UTF-8.
  std::string_view text;
  /// Its first line, from 1.
  std::uint64_t line = 0;
  std::size_t lines = 1;
  /// Whether the file holds `text` just so, between `first_byte` and `end_byte`.
  bool verbatim = false;
  std::uint64_t first_byte = 0;
  std::uint64_t end_byte = 0;
  /// Whether it has bytes that are no characters.
  bool garbled = false;
};

/// Reads a file of text once, record by record, whatever its compression and encoding. Errors are
/// `bad_input` and name the file.
class text_file {
 public:
  /// A byte order mark overrules `encoding`.
  text_file(const std::filesystem::path& file, content_stream::origin allowed,
            text_encoding encoding);

  const std::string& name() const { return name_; }

  /// Whole lines from the front of what is unread, enough to tell how the file is laid out. They
  /// may be Latin-1 still.
  std::string_view sample();

  /// A part of `sample` as UTF-8.
  std::string decode(std::string_view text) const;

  /// Passes over the first `bytes` of `sample`.
  void skip(std::size_t bytes);

  /// The next row, whose text lasts until the next call, or false at the end.
  bool next(const record_syntax& syntax, row_text& out);

  /// The line at which what is unread begins.
  std::uint64_t line() const { return line_; }

  std::uint64_t repeated_headers() const { return repeated_headers_; }
  std::uint64_t separator_rows() const { return separator_rows_; }

  /// Such as `UTF-8, gzip`, by what was read so far.
  std::string describe_encoding() const;

  /// `<file>, line <line>: <reason>`.
  error refuse(std::uint64_t line, std::string_view reason) const;

 private:
  bool is_utf16() const { return encoding_ >= text_encoding::utf16le; }
  std::string_view unread() const { return std::string_view(buffer_).substr(first_); }

  void read_into(std::string& out, std::size_t bytes);
  void inspect_start();
  void read_more();
  void decode_utf16();
  void decode_row(row_text& row);
  error too_long() const;

  content_stream content_;
  std::string name_;
  text_encoding encoding_;
  /// Whether the job or a byte order mark gave the encoding.
  bool certain_ = false;
  /// The line that gave it away otherwise.
  std::uint64_t telling_line_ = 0;

  std::string buffer_;
  std::size_t first_ = 0;
  /// How much text came before `buffer_`.
  std::uint64_t dropped_bytes_ = 0;
  /// UTF-16 that is not yet in `buffer_`.
  std::string undecoded_;
  std::string converted_row_;
  bool ended_ = false;
  std::uint64_t line_ = 1;
  std::uint64_t repeated_headers_ = 0;
  std::uint64_t separator_rows_ = 0;
};

}  // namespace troupe::internal
