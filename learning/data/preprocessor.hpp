#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/reading_rules.hpp"
#include "learning/data/row_history.hpp"

namespace troupe::internal {

/// Where a model file holds `preprocessor::to_json`, and so what errors call that text.
inline constexpr std::string_view preprocessing_key = "troupe.preprocessing";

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

/// Whether a model has a row for a key.
using key_lookup = std::function<bool(std::uint64_t)>;

struct stream_options {
  /// Whether every row needs a label. If not, labels and weights may be absent and are not
  /// read: each row gets label 0 and weight 1.
  bool labelled = false;
  /// Columns whose text, unquoted but not trimmed, is wanted too, by name or by index from 0.
  std::vector<std::string> keep;
  /// Keys of a `data` section that say how these files are written, such as `separator` and
  /// `max_bad_rows`. They replace those that the model was trained with.
  section settings;
  /// Told, as each file ends, what of it was passed over, and at last which rows were skipped.
  note_sink note;
  /// False for a loss that needs no labels. `labelled` then asks for the weights alone.
  bool reads_labels = true;
  /// If given, a file is refused whose keys would be known in another spelling.
  key_lookup knows_key;
  /// Whether `row_stream::next` gives what it has, even no row, when the writer of a pipe pauses.
  bool is_prompt = false;
  /// If not empty, only these features are read. The files may lack the others' columns, which
  /// count as missing.
  std::vector<std::string> features;
};

/// Reads files once, in order, in bounded memory. For one thread at a time.
class row_stream {
 public:
  virtual ~row_stream() = default;

  /// Replaces `out` with the next rows, at most `most`, and `kept` with their kept cells, row by
  /// row. Returns false at the end. A bad row within the budget is there with weight 0.
  virtual bool next(std::size_t most, batch& out, std::vector<std::string>& kept) = 0;

  /// How many bad rows there were so far.
  virtual std::uint64_t skipped_rows() const = 0;
};

/// All that turns a format's rows into a model's sources: the columns, their statistics and the
/// classes. The training data fixes it, and the model file carries it. Threads may share it.
class preprocessor {
 public:
  virtual ~preprocessor() = default;

  /// The value of `data.format`.
  virtual std::string_view name() const = 0;

  virtual const std::vector<source>& sources() const = 0;

  /// For people, and to compare: what a source's values or fields are, in their order.
  virtual std::string describe_source(const source& /*offered*/) const { return {}; }

  /// Likewise: what decides a category's key, beside its column and its text.
  virtual std::string describe_keys() const { return {}; }

  reading_rules rules() const { return rules_; }

  /// None unless some job of the model's has split its rows.
  std::optional<std::uint64_t> split_seed() const { return split_seed_; }

  /// None in a model file, and in a run of format 1.
  const std::optional<row_history>& history() const { return history_; }

  void remember(std::optional<std::uint64_t> split_seed, std::optional<row_history> history) {
    split_seed_ = split_seed;
    history_ = std::move(history);
  }

  /// In the order of `batch::labels`. There is at least one.
  virtual std::vector<task_label> task_labels() const = 0;

  /// The label text of each class number. Empty if labels are taken as the numbers that they are,
  /// or if a row has several.
  std::vector<std::string> classes() const;

  /// The names that `raw_row::cells` must have. Empty for a format without columns.
  virtual std::vector<std::string> columns() const = 0;

  /// The column from which a feature has its keys. Empty if it has none of its own.
  virtual std::string column_of(std::string_view /*feature*/) const { return {}; }

  /// What `load_preprocessor` reads. It holds nothing of paths, or of how the files were saved.
  std::string to_json() const;

  /// The same with the history, for a run's own files. A model leaves that out, so that its bytes
  /// do not depend on how its training was divided among runs.
  std::string to_run_json() const;

  /// Adds a row, with label 0 and weight 1, to a batch that was cleared for these sources.
  /// Errors are `bad_input`, name the column, and leave the batch unusable.
  virtual void append(const raw_row& row, batch& out) const = 0;

  /// `-` is standard input. Errors are `bad_input`, with the file, line and column.
  virtual std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                           stream_options options) const = 0;

  /// The format's own part of `to_json`: members of an object, with commas between them.
  virtual std::string json_members() const = 0;

  /// What it adds to the history in `to_run_json`, each member after a comma.
  virtual std::string history_members() const { return {}; }

 protected:
  explicit preprocessor(reading_rules rules) : rules_(rules) {}

 private:
  reading_rules rules_;
  std::optional<std::uint64_t> split_seed_;
  std::optional<row_history> history_;
};

/// Of two classes, the one whose probability is given and ranked. Empty for any other count.
inline std::string positive_class(const std::vector<std::string>& classes) {
  return classes.size() == 2 ? classes.back() : "";
}

/// The same by name, for each of several labels that has two classes. Empty for one label.
std::map<std::string, std::string> positive_classes(const preprocessor& data);

/// Whether a run with this `to_run_json` began under model format 1. False for an empty text.
bool is_of_format_1(std::string_view preprocessing);

/// Refuses, as `bad_input`, any text that no preprocessor can have written.
std::shared_ptr<const preprocessor> load_preprocessor(std::string_view json);

}  // namespace troupe::internal
