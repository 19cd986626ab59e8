#pragma once

// A record is the text of one row: a line, or several if a quoted cell holds line ends.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::internal {

inline constexpr std::size_t most_record_bytes = std::size_t{64} << 20U;

/// What decides where a file's records end, and which of them are rows.
struct record_syntax {
  /// Empty for a format without cells.
  std::string separator;
  /// Whether a quote after a separator, or at the start of a record, opens a cell.
  bool quotes = false;
  /// Whether, within one line, a quoted cell may write its quotes as `\"`, as Spark does.
  bool backslashes = false;
  /// False if tabs separate cells.
  bool tabs_are_blank = true;
  /// Lines that begin with this are no rows. Empty for none.
  std::string comment;
  /// The header as the file has it, which joining files repeats. Empty for none.
  std::string header;
  /// Whether a record of only separators and blanks is a row.
  bool separators_are_rows = true;
  bool blanks_are_rows = false;
};

enum class record_kind : std::uint8_t { row, blank, separators, comment, header };

struct record {
  /// Without its line end.
  std::string_view text;
  /// The bytes from where the search began to the next record.
  std::size_t stride = 0;
  std::size_t lines = 1;
  record_kind kind = record_kind::row;
  /// Whether it has no zero byte and nothing beyond ASCII.
  bool plain = true;
  /// Whether it has a quote that the syntax gives a meaning.
  bool has_quotes = false;
};

/// The first record of `text`, which is not empty. Nothing if that depends on what follows `text`.
///
/// A record whose quotes are unclosed or malformed ends with its first line, so that it makes one
/// bad row and swallows no others. Hence a text that is cut between records gives the same ones.
std::optional<record> first_record(std::string_view text, bool is_last,
                                   const record_syntax& syntax);

/// Whether a line that has no quotes and only ASCII is a `record_kind::row`.
bool is_row(std::string_view line, const record_syntax& syntax);

/// How a quoted cell writes a quote.
enum class quote_escape : bool { doubled, backslash };

/// Whether `text` may have been written with `quote_escape::backslash`.
inline bool may_have_backslashes(std::string_view text, const record_syntax& syntax) {
  return syntax.backslashes && text.find("\\\"") != std::string_view::npos;
}

/// Where the quote at `open` is closed, or `npos`.
std::size_t closing_quote(std::string_view text, std::size_t open, quote_escape escape);

/// Whether `byte` may stand between a separator and a quote.
inline bool is_padding(char byte, std::string_view separator) {
  return (byte == ' ' || byte == '\t') && separator.find(byte) == std::string_view::npos;
}

/// Counts LF, CRLF and lone CR.
std::size_t count_line_ends(std::string_view text);

}  // namespace troupe::internal
