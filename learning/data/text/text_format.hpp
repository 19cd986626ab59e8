#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learning/data/lineage.hpp"
#include "learning/data/text/cell_rules.hpp"
#include "learning/data/text/label_map.hpp"
#include "learning/data/text/row_parser.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

/// The keys of `data` that all text formats have.
extern const option_group text_format_options;

/// What a file is read for.
struct reading_purpose {
  bool labelled = true;
  std::span<const std::string> keep;
  /// `train`, `validation` or `test`. Empty for a file that is scored.
  std::string_view set;
  /// The keys that training has met before this file, or some of them. May be empty.
  key_lookup knows_key;
};

/// Numbers whose root mean square is beyond this are scaled, unless the job gives their transform.
/// As they are, they would swamp the other inputs and make a step overshoot.
inline constexpr double largest_raw_scale = 100;
/// Numbers that an earlier model took as they were may grow to this.
inline constexpr double largest_inherited_scale = 10 * largest_raw_scale;

/// The refusal of numbers that have grown beyond that.
error outgrown(std::string_view what);

/// A format whose rows are lines of text. It starts out as what the job says, learns the rest from
/// the training files, and is constant from then on.
class text_format : public preprocessor {
 public:
  const std::vector<source>& sources() const final { return sources_; }
  const std::vector<std::string>& classes() const final { return labels_.classes(); }
  std::string json_members() const final;
  std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                   stream_options options) const final;

  label_map& labels() { return labels_; }
  const label_map& labels() const { return labels_; }
  std::string describe_keys() const final;
  const std::string& encoding() const { return encoding_; }

  /// Whether a text among labels that are numbers, or the reverse, is taken for a mistake.
  virtual bool has_one_sort_of_label() const { return false; }

  /// Finds out how a file is laid out, and passes over its header. Null if it has no rows.
  virtual std::unique_ptr<row_parser> detect(text_file& file,
                                             const reading_purpose& purpose) const = 0;

  /// Null if there is nothing to hold the file to.
  virtual std::unique_ptr<file_audit> make_audit(const reading_purpose& purpose) const = 0;

  /// Shows it each training file before `detect`, so that the first can name the columns.
  virtual void inspect_file(text_file& /*file*/, const lineage& /*origin*/) {}

  /// Shows it a good row of the training files. `trains` is false for one that is split off.
  virtual void observe(const parsed_row& row, bool trains) = 0;
  virtual void forget_rows() = 0;

  /// Ends the learning, and fixes the sources. Adds a note on whatever it chose by itself.
  virtual void fit(std::vector<std::string>& notes) = 0;

  /// Adds a row to a batch. One of weight 0 gets no keys.
  void add_row(const parsed_row& row, float label, batch& out) const;

  /// Adds the row that stands for a bad one.
  void add_skipped_row(batch& out) const;

  /// For people.
  virtual data_listing describe() const = 0;
  /// The fields of a row, under a first row of titles if `row` is null.
  virtual std::vector<std::string> show(const parsed_row* row) const = 0;

 protected:
  /// For a job. Its `data` section's keys of all text formats are read, and what it inherits.
  text_format(section& options, const lineage& origin);

  /// For a model.
  text_format(section& saved, reading_rules rules);

  virtual std::unique_ptr<text_format> clone() const = 0;

  /// Tells a copy that it will read files that the job did not name, and reads the keys that say
  /// how those are written.
  virtual void expect_other_files(section& settings) = 0;

  /// The format's own part of `json_members`, each as `,"key":value`: what it has learnt, and what
  /// the job said of how files are written.
  virtual std::string schema_json() const = 0;
  virtual std::string dialect_json() const { return {}; }

  virtual void add_sources(const parsed_row& row, batch& out) const = 0;

  void set_sources(std::vector<source> sources) { sources_ = std::move(sources); }
  const std::string& comment() const { return comment_; }
  const cell_rules& cells() const { return cells_; }
  std::string show_label(const parsed_row& row) const;

 private:
  /// Keys that are absent stay as they are.
  void read_shared_keys(section& options);

  label_map labels_;
  cell_rules cells_;
  std::vector<source> sources_;
  /// Empty for UTF-8.
  std::string encoding_;
  /// As the model names it. A run of format 1 keeps its own, which is part of its identity.
  std::string stored_encoding_;
  std::string comment_;
};

/// Reads the keys of `data` that name the files, finishes it, and scans them.
job_data scan_text(const std::shared_ptr<text_format>& format, section& options,
                   const lineage& origin);

}  // namespace troupe::internal
