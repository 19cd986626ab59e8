#pragma once

// What the readers of all formats share. A file may be cut into *pieces*, which different threads
// or processes read, and whose results are then joined in the file's order.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::internal {

/// What asking for more rows gave.
enum class row_status : std::uint8_t {
  row,
  end,
  later,  ///< The writer of a pipe has not sent one yet.
};

/// A part of a file, in its reader's own unit: bytes of text, or row groups.
struct file_piece {
  std::uint64_t first = 0;
  std::uint64_t end = UINT64_MAX;
  /// About how many of the file's bytes it holds.
  std::uint64_t bytes = 0;
};

/// What is known of a piece once it has been read.
struct piece_report {
  /// Where its rows turned out to begin and end. A cut through text may fall within a quoted cell.
  /// The next piece's `first` then differs from this `end`, and it must be read again from here.
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  /// How many lines it has, or rows if the file has no lines.
  std::uint64_t lines = 0;
  /// Lines that were passed over.
  std::uint64_t repeated_headers = 0;
  std::uint64_t separator_rows = 0;
};

/// What is known of a file once it is open. All of it is for messages.
struct file_description {
  std::string name;
  /// What `lines` count: `line` or `row`.
  std::string unit = "line";
  /// Such as `UTF-8, separator comma, 3 columns, header on line 1`.
  std::string layout;
  /// What is not read, each as the rest of a sentence that begins with the file.
  std::vector<std::string> notes;
  /// Each such as `column 1 (clicked)`. A reader of tables leaves them to its caller.
  std::vector<std::string> label_columns;
};

/// Why a row is bad.
struct row_problem {
  /// Such as `column 3 (age)`.
  std::string column;
  std::string reason;
  /// False if it casts doubt on how other rows are read or counted.
  bool may_be_skipped = true;
  /// Its place among the rows that it came with.
  std::uint32_t row = 0;
};

/// Reads all of an open file, unless it is told to read a piece. For one thread at a time. What
/// spoils more than one row is thrown, as `bad_input` that names the file.
class file_reader {
 public:
  virtual ~file_reader() = default;

  virtual file_description describe() const = 0;

  /// Pieces of about `bytes` that make up the file, the first from 0. They depend on nothing else.
  /// A file that cannot be cut is one piece, and is read without `seek`.
  virtual std::vector<file_piece> cut(std::uint64_t bytes) const = 0;

  /// From now on it reads only this piece, whose first line or row it calls `first_line`. Whoever
  /// does not know that yet says 1, and on an error reads the piece again to name the right line.
  virtual void seek(const file_piece& piece, std::uint64_t first_line) = 0;

  /// Of text that can be cut: the byte at which the next record begins. A piece from one such byte
  /// to another has exactly the rows that were read between them.
  virtual std::optional<std::uint64_t> position() const { return std::nullopt; }

  /// Of the piece or the whole file, once its rows have ended.
  virtual piece_report report() const = 0;
};

}  // namespace troupe::internal
