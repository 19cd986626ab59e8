#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learning/data/file_sets.hpp"
#include "learning/data/row_history.hpp"
#include "learning/data/scan/cached_rows.hpp"
#include "learning/data/scan/peer_watch.hpp"
#include "learning/data/scan/ready_dataset.hpp"
#include "learning/data/scan/row_mixing.hpp"
#include "learning/data/text/file_check.hpp"

namespace troupe::internal {

struct scanned_file {
  std::filesystem::path path;
  /// How many rows the set has up to its end.
  std::uint64_t end_row = 0;
};

/// What a scan found of one of the labels.
struct scanned_label {
  /// Empty if labels are any numbers.
  label_counts counts;
  label_clustering values;
  /// Of whether rows have it. Only of several labels.
  label_clustering presence;
  bool is_in_any_row = false;
};

/// What a scan found in the files of one set.
struct scanned_set {
  /// Such as `data.train`.
  std::string key;
  std::shared_ptr<cached_rows> extracted;
  std::vector<scanned_file> files;
  set_blocks blocks;
  std::uint64_t rows = 0;
  /// Of the fields that are read, however they were saved.
  std::uint64_t content_hash = 0;
  std::vector<scanned_label> labels;
  /// Has been shown the good rows, if all of them train.
  std::optional<history_scan> history;

  /// Whether rows with like labels lie together.
  bool is_clustered() const;
};

/// Checks the rows of a job's sets in file order, wherever they were parsed, and cuts them into
/// blocks. So every node finds the same, and refuses the same row in the same words.
class set_scanner {
 public:
  /// Keeps `format` and `origin` by reference. `holds_out` is whether `data.split` does.
  set_scanner(const row_format& format, const lineage& origin, bad_row_budget budget,
              bool holds_out, std::shared_ptr<cache_folder> cache);

  /// Has the set's files parsed, or finds them in the cache. The training files are not
  /// audited here, since each is held to what is learnt from those before it.
  scanned_set scan(const file_set& set, const key_lookup& knows_key = {});

  /// Goes over the first set's cached rows anew, since the classes are now known.
  scanned_set scan_again(const file_set& set, scanned_set first);

  /// The same from its files, since the labels have turned out to be of another kind.
  scanned_set parse_again(const file_set& set);

  /// Adds the notes on all sets, and the list of their files.
  void report(job_data& data) const;

 private:
  struct progress;

  /// All that `scan_again` must forget.
  struct findings {
    bad_row_budget budget;
    data_listing files{"Files", {{"set", "file", "rows", "skipped", "read as"}}};
    std::vector<std::string> notes;
    std::size_t unnamed_notes = 0;
  };

  scanned_set check_set(const file_set& set, const key_lookup& knows_key,
                        std::shared_ptr<cached_rows> extracted);
  void check_file(progress& pass, const reading_purpose& purpose);
  void add_rows(progress& pass, file_check& file, const extracted_rows& rows) const;
  void count_label(progress& pass, const file_check& file, const extracted_rows& rows,
                   std::size_t row, std::size_t number) const;
  void add_note(const std::filesystem::path& file, const std::string& note);

  const row_format& format_;
  const lineage& origin_;
  const bad_row_budget whole_budget_;
  const bool holds_out_;
  std::shared_ptr<cache_folder> cache_;
  peer_watch peers_;
  findings found_;
};

}  // namespace troupe::internal
