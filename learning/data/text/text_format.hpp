#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/data/text/labels.hpp"
#include "learning/data/text/row_parser.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

/// What a file is read for.
struct reading_purpose {
  bool labelled = true;
  std::span<const std::string> keep;
};

/// A format whose rows are lines of text. It starts out as what the job says, learns the rest from
/// the training files, and is constant from then on.
class text_format : public preprocessor {
 public:
  const std::vector<source>& sources() const final { return sources_; }
  const std::vector<std::string>& classes() const final { return labels_.classes(); }
  std::string to_json() const final;
  std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                   stream_options options) const final;

  label_map& labels() { return labels_; }
  const label_map& labels() const { return labels_; }
  text_encoding encoding() const { return encoding_; }

  /// The value of `data.format`.
  virtual std::string_view name() const = 0;

  /// Whether a text among labels that are numbers, or the reverse, is taken for a mistake.
  virtual bool has_one_sort_of_label() const { return false; }
  virtual bool has_weights() const { return false; }

  /// Finds out how a file is laid out, and passes over its header. Null if it has no rows.
  virtual std::unique_ptr<row_parser> detect(text_file& file, reading_purpose purpose) const = 0;

  /// Shows it each training file before `detect`, so that the first can name the columns.
  virtual void meet(text_file& /*file*/) {}

  /// Shows it a good row of the training files. `trains` is false for one that is split off.
  virtual void observe(const parsed_row& row, bool trains) = 0;
  virtual void forget_rows() = 0;

  /// Takes over all that an earlier run of this format has learnt, and refuses to contradict it.
  /// Comes before all of the above.
  void continue_from(std::shared_ptr<const text_format> earlier);

  /// Ends the learning, and fixes the sources.
  virtual void settle() = 0;

  /// Adds a row to a batch. One of weight 0 gets no keys.
  void add_row(const parsed_row& row, float label, batch& out) const;

  /// Adds the row that stands for a bad one.
  void add_skipped_row(batch& out) const;

  /// For people.
  virtual data_listing describe() const = 0;
  /// The fields of a row, under a first row of titles if `row` is null.
  virtual std::vector<std::string> show(const parsed_row* row) const = 0;

 protected:
  explicit text_format(label_map labels) : labels_(std::move(labels)) {}

  virtual std::unique_ptr<text_format> clone() const = 0;

  /// Reads the keys that say how files are written. Those that are absent stay as they are.
  virtual void read_dialect(section& options);

  /// The keys that were given to `read_dialect`, each as `,"key":value`.
  virtual std::string dialect_json() const;

  /// Tells a copy, before `read_dialect`, that it will read files that the job did not name.
  virtual void expect_other_files() {}

  /// The rest of `to_json`, likewise.
  virtual std::string schema_json() const = 0;

  virtual void add_sources(const parsed_row& row, batch& out) const = 0;

  void set_sources(std::vector<source> sources) { sources_ = std::move(sources); }
  const std::string& comment() const { return comment_; }

  /// Null unless an earlier run is continued. It has the same `name`.
  const text_format* earlier() const { return earlier_.get(); }

 private:
  label_map labels_;
  std::vector<source> sources_;
  text_encoding encoding_ = text_encoding::unknown;
  std::string comment_;
  std::shared_ptr<const text_format> earlier_;
};

/// Reads the keys of `data` that all text formats share, finishes it, and scans the files.
job_data scan_text(const std::shared_ptr<text_format>& format, section& options,
                   const data_request& request);

}  // namespace troupe::internal
