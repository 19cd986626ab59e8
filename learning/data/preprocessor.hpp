#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"

namespace troupe::internal {

/// A row as a program holds it. Only the member that suits the model's format may be filled.
struct raw_row {
  /// Column names and texts, in any order, as a CSV file would hold them once unquoted. Columns
  /// that the model does not read are ignored.
  std::span<const std::pair<std::string_view, std::string_view>> cells;
  /// With `key` the index as a LIBSVM or libffm file would hold it, in any order.
  std::span<const key_entry> features;
  std::span<const std::uint8_t> image;
};

using note_sink = std::function<void(const std::string&)>;

struct stream_options {
  /// Whether every row needs a label. If not, labels and weights may be absent and are not looked
  /// at: each row gets label 0 and weight 1.
  bool labelled = false;
  /// Columns whose text is wanted too, by name or by index from 0.
  std::vector<std::string> keep;
  /// Keys of a `data` section that say how these files are written, such as `separator` and
  /// `max_bad_rows`. They replace those that the model was trained with.
  section settings;
  /// Told, as each file ends, what of it was passed over, and at last which rows were skipped.
  note_sink note;
  /// False for a loss that needs no labels. `labelled` then asks for the weights alone.
  bool reads_labels = true;
};

/// Reads files once, in order, in bounded memory. For one thread at a time.
class row_stream {
 public:
  virtual ~row_stream() = default;

  /// Replaces `out` with the next rows, at most `most`, and `kept` with their kept cells, row by
  /// row. Returns false if there are none. A bad row within the budget is there with weight 0.
  virtual bool next(std::size_t most, batch& out, std::vector<std::string>& kept) = 0;

  /// How many bad rows there were so far.
  virtual std::uint64_t skipped_rows() const = 0;
};

/// All that turns a format's rows into a model's sources: the columns, their statistics and the
/// classes. The training data fixes it, and the model file carries it. Threads may share it.
class preprocessor {
 public:
  virtual ~preprocessor() = default;

  virtual const std::vector<source>& sources() const = 0;

  /// The label text of each class number. Empty if labels are taken as the numbers that they are.
  virtual const std::vector<std::string>& classes() const = 0;

  /// The names that `raw_row::cells` must have. Empty for a format without columns.
  virtual std::vector<std::string> columns() const = 0;

  /// What `load_preprocessor` reads. It holds nothing of paths, or of how the files were saved.
  virtual std::string to_json() const = 0;

  /// Adds a row, with label 0 and weight 1, to a batch that was cleared for these sources.
  /// Errors are `bad_input`, name the column, and leave the batch unusable.
  virtual void append(const raw_row& row, batch& out) const = 0;

  /// `-` is standard input. Errors are `bad_input`, with the file, line and column.
  virtual std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                           stream_options options) const = 0;
};

/// Refuses, as `bad_input`, any text that no preprocessor can have written.
std::shared_ptr<const preprocessor> load_preprocessor(std::string_view json);

}  // namespace troupe::internal
