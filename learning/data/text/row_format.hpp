#pragma once

// Rows reach a batch in three stages, in training and scoring alike. A reader *extracts* what needs
// nothing learnt, from any piece of a file. The format *observes* the training rows in their order,
// and is *fitted*. It then *finishes* extracted rows, in any order.

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/table_source.hpp"
#include "learning/data/content_stream.hpp"
#include "learning/data/lineage.hpp"
#include "learning/data/text/cell_rules.hpp"
#include "learning/data/text/extracted_rows.hpp"
#include "learning/data/text/label_maps.hpp"

namespace troupe::internal {

/// The keys of `data` that all formats of rows have.
extern const option_group row_format_options;

/// What a file is read for.
struct reading_purpose {
  bool labelled = true;
  std::span<const std::string> keep;
  /// `train`, `validation` or `test`. Empty for a file that is scored.
  std::string_view set;
  /// The keys that training has met before this file, or some of them. Only audits ask.
  key_lookup knows_key;
  /// Whether `extracted_rows::content` is wanted, from which `content_hash` makes the fingerprint
  /// that a run of format 1 knows its data by.
  bool keeps_content = false;
  /// If given, it is read in place of the file, whose path is then empty.
  const table_source* table = nullptr;

  content_stream::origin allowed() const {
    return set.empty() ? content_stream::origin::any : content_stream::origin::regular_file;
  }
};

/// Numbers whose root mean square is beyond this are scaled, unless the job gives their transform.
/// As they are, they would swamp the other inputs and make a step overshoot.
inline constexpr double largest_raw_scale = 100;
/// Numbers that an earlier model took as they were may grow to this.
inline constexpr double largest_inherited_scale = 10 * largest_raw_scale;

/// The refusal of numbers that have grown beyond that.
error outgrown(std::string_view what);

/// Extracts the rows of one file.
class row_reader : public file_reader {
 public:
  /// Replaces `out` with 1 to `most` rows, unless it is `end` or, if not `waits`, `later`. How many
  /// they are depends on how the file was saved.
  virtual row_status next(std::size_t most, bool waits, extracted_rows& out) = 0;
};

/// Watches the good rows of one file for a sign that all of them are misread.
class file_audit {
 public:
  virtual ~file_audit() = default;

  /// False if `key_texts` are enough for it.
  virtual bool reads_words() const { return true; }

  virtual void observe(const extracted_rows& rows, std::size_t row) = 0;

  /// What the rows so far show to be wrong, and the remedy. Empty if nothing.
  virtual std::string finding() const = 0;
};

/// A format whose files are rows with labels. It starts out as what the job says, learns the rest
/// from the training files, and is constant from then on.
class row_format : public preprocessor {
 public:
  const std::vector<source>& sources() const final { return sources_; }
  std::vector<task_label> task_labels() const final;
  std::string json_members() const final;
  std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                   stream_options options) const final;

  /// The same for a table in memory, which must outlive the stream.
  std::unique_ptr<row_stream> open_in_memory(const table_source& table,
                                             stream_options options) const;

  /// A copy that reads rows which the job did not name. The arguments are as in `stream_options`.
  std::unique_ptr<row_format> for_scoring(section& settings,
                                          std::span<const std::string> features) const;

  label_maps& labels() { return labels_; }
  const label_maps& labels() const { return labels_; }
  std::string describe_keys() const final;

  /// Whether a text among labels that are numbers, or the reverse, is taken for a mistake.
  virtual bool has_one_sort_of_label() const { return false; }

  /// Reads the column that `key` of `data.split` names, so that rows of the set `train` come with
  /// `order_values`. It must precede `inspect_file`.
  virtual void order_rows_by(section& split, std::string_view key);

  /// Must be shown the training files in order before any is opened, until it returns true: the
  /// first that is not empty names the columns. It reads a file's start at most.
  virtual bool inspect_file(const std::filesystem::path& /*file*/, const lineage& /*origin*/) {
    return true;
  }

  /// Refuses what only all the files of a set can show, such as a key that no row has. It follows
  /// `inspect_file`, and reads little.
  virtual void check_files(std::span<const std::filesystem::path> /*files*/,
                           const reading_purpose& /*purpose*/) const {}

  /// All that decides what is extracted now, beside the file, its path and the purpose. `fit` may
  /// change it, and the other sets' files are to be opened after that.
  std::string extraction_key() const;

  /// The reader refers to this format, which must not learn meanwhile on another thread. A `clone`
  /// may do so.
  virtual std::unique_ptr<row_reader> open_rows(const std::filesystem::path& file,
                                                const reading_purpose& purpose) const = 0;

  virtual std::unique_ptr<row_format> clone() const = 0;

  /// Null if there is nothing to hold the file to.
  virtual std::unique_ptr<file_audit> make_audit(const reading_purpose& purpose) const = 0;

  /// How many of each good row's first words are doubles, once the files are inspected. Each is
  /// finite, or the quiet NaN.
  virtual std::size_t number_words() const { return 0; }

  /// How many of a row's first words `observe` looks at, once the files are inspected. With 0, it
  /// need not be called.
  virtual std::size_t observed_words() const { return SIZE_MAX; }

  /// Shows it a good row of the training files. `trains` is false for one that is split off.
  virtual void observe(row_words words, float weight, bool trains) = 0;

  /// Ends the learning, and fixes the sources. Adds a note on whatever it chose by itself.
  virtual void fit(std::vector<std::string>& notes) = 0;

  /// Adds rows to a batch that was cleared for these sources. One of weight 0 gets no keys. Any
  /// number of threads may call it.
  void finish(std::span<const ready_row> rows, batch& out) const;

  /// For people, once it is fitted.
  virtual data_listing describe() const = 0;
  /// The fields of one of a file's first rows, or their titles if `rows` is null.
  virtual std::vector<std::string> show(const extracted_rows* rows, std::size_t row) const = 0;

 protected:
  /// For a job. Its `data` section's keys of all formats are read, and what it inherits.
  row_format(section& options, const lineage& origin, const std::vector<std::string>& label_names);

  /// For a model.
  row_format(section& saved, reading_rules rules);

  /// Tells a copy that it will read files that the job did not name, and reads the keys that say
  /// how those are written.
  virtual void expect_other_files(section& settings) = 0;

  /// Tells such a copy of `stream_options::features`.
  virtual void read_only(std::span<const std::string> /*features*/) {}

  /// The format's own part of `json_members`, each as `,"key":value`: what it has learnt, and what
  /// the job said of how files are written.
  virtual std::string schema_json() const = 0;
  virtual std::string dialect_json() const { return {}; }

  /// Its own part of `extraction_key`.
  virtual std::string describe_extraction() const = 0;

  /// Its own part of `finish`.
  virtual void add_sources(std::span<const ready_row> rows, batch& out) const = 0;

  void set_sources(std::vector<source> sources) { sources_ = std::move(sources); }
  const std::string& encoding() const { return encoding_; }
  const std::string& comment() const { return comment_; }
  const cell_rules& cells() const { return cells_; }

 private:
  /// Keys that are absent stay as they are.
  void read_shared_keys(section& options);

  label_maps labels_;
  cell_rules cells_;
  std::vector<source> sources_;
  /// Empty for UTF-8.
  std::string encoding_;
  /// As the model names it. A run of format 1 keeps its own, which is part of its identity.
  std::string stored_encoding_;
  std::string comment_;
};

}  // namespace troupe::internal
