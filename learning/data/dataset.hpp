#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

/// Where a row is stored.
struct row_location {
  std::uint32_t block = 0;
  std::uint32_t row = 0;

  auto operator<=>(const row_location&) const = default;
};

inline constexpr std::uint32_t default_window_rows = 65'536;

/// Rows in indexed blocks, whatever the file format. One scan has built the index and checked
/// the rows. Any number of threads may read at once.
class dataset {
 public:
  virtual ~dataset() = default;

  virtual const std::vector<source>& sources() const = 0;

  /// How many rows each block holds.
  virtual const std::vector<std::uint32_t>& block_rows() const = 0;

  /// A hash of the content and of the settings that decide what is read from it, whatever its
  /// path or compression.
  virtual std::uint64_t fingerprint() const = 0;

  /// The bytes that the data set keeps in memory.
  virtual std::uint64_t resident_bytes() const = 0;

  /// Refuses, with file and row, a label that is no class number below `classes`.
  virtual void require_labels_below(std::int64_t classes) const = 0;

  /// Converts the given rows, in order. Reuses the memory of `out`.
  virtual void read(std::span<const row_location> rows, batch& out) const = 0;

  /// The sum of the given rows' weights. Each is 1 unless the format says otherwise.
  virtual double weight(std::span<const row_location> rows) const;

  /// Whether every row is known to weigh 1, so that `weight` need not be asked.
  virtual bool has_unit_weights() const { return false; }

  /// The rows that were bad and, within `data.max_bad_rows`, keep their place with weight 0.
  /// Ascending.
  virtual std::vector<row_location> skipped_rows() const { return {}; }

  /// How many rows a shuffle may mix at a time, which is what a reader may have to hold.
  virtual std::uint32_t window_rows() const { return default_window_rows; }

  /// Into how many streams a shuffle may divide the blocks. Each fills its own part of every batch,
  /// so that a worker reads only some of the blocks.
  virtual std::uint32_t most_streams() const { return 1; }

  std::uint64_t rows() const;
};

/// For each glob pattern or folder, made absolute, the files that it matched.
using glob_matches = std::map<std::string, std::vector<std::string>>;

/// Where parsed rows are kept, and which of them this process is to parse.
struct parsing_share {
  /// The run, which all nodes see. Empty for a command that has no run.
  std::filesystem::path run;
  /// This node's place among those that each open the data for themselves.
  std::uint32_t node = 0;
  std::vector<std::string> node_names;
  /// How long to wait for a node that shows no sign of parsing its share.
  duration patience{};
  /// Whether to distrust all that earlier starts have left in `run`.
  bool is_fresh = false;
  /// Told whom this node waits for. May be empty.
  note_sink note;
  /// This node's own folder for the cache, if `run` is in S3. It then parses all rows itself.
  std::filesystem::path cache_in;
};

class cache_folder;

/// What the rest of a job means for its data.
struct data_request {
  label_kind labels = label_kind::classes;
  std::uint64_t seed = 0;
  /// The `preprocessor::to_run_json` of the run that this one continues, or empty. Its statistics
  /// and classes stand in for this data's own, and a `data` section that contradicts it is refused.
  std::string kept_preprocessing;
  /// From when the run first started. A pattern that is here keeps these files.
  glob_matches frozen_globs;
  /// That of the model in `train.init_from`, or empty. It stands in wherever it fits.
  std::string borrowed_preprocessing;
  /// That of the run that is resumed, or empty.
  std::string resumed_preprocessing;
  /// The `train.seed` of the run that this one continues.
  std::optional<std::uint64_t> continued_seed;
  /// Whether the model that training starts from has a row for a key. Empty if there is none.
  key_lookup knows_key;
  /// Whether it starts from weights that come with no preprocessing, as PyTorch's do.
  bool starts_from_foreign_weights = false;
  /// Whether training is to shuffle the rows.
  bool shuffles = false;
  parsing_share share;
  /// Whether the listings are to count each feature's keys and missing values, which takes time.
  bool surveys_features = false;
  /// By a label's name, what stands in place of `labels` for it.
  std::map<std::string, label_kind> labels_by_name;
};

/// A table for people. Its first row names the columns.
struct data_listing {
  std::string title;
  std::vector<std::vector<std::string>> rows;
};

/// A job's data. All sets have the same sources, and at least one row.
struct job_data {
  std::shared_ptr<const dataset> train;
  /// Null if the job has no test set.
  std::shared_ptr<const dataset> test;
  /// Null likewise.
  std::shared_ptr<const dataset> validation;
  std::shared_ptr<const preprocessor> preprocessing;
  glob_matches globs;
  /// Lines for the user, such as which columns are ignored and which rows are skipped.
  std::vector<std::string> notes;
  /// What `troupe data` shows of how the files were read.
  std::vector<data_listing> listings;
  /// Where the parsed rows lie. Null for a format that holds them in memory.
  std::shared_ptr<cache_folder> cache;
};

/// Reads the `data` section and scans its files.
job_data open_data(section options, const data_request& request = {});

}  // namespace troupe::internal
