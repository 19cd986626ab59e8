#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/section.hpp"

namespace troupe::internal {

/// A row, or a run of consecutive rows, that a later job can recognise in its own data.
struct row_mark {
  std::uint64_t hash = 0;
  /// A bit for each row, which is set if it trained and was not held out.
  std::uint32_t trained = 0;
};

/// A sample of one job's training files. Runs tell rows that have moved or are only partly there
/// again, and single rows tell data that was shuffled.
struct job_marks {
  std::vector<row_mark> runs;
  std::vector<row_mark> rows;
};

/// What a run knows of the rows that it and earlier runs have trained on and held out, the
/// newest job first.
using row_history = std::vector<job_marks>;

std::string history_to_json(const row_history& history);
row_history history_from_saved(section& saved, std::string_view key);

/// Follows the rows of a job's training files in order. It samples them for the run's history,
/// and finds out whether rows of an earlier job have changed sides.
class history_scan {
 public:
  /// How many of the earlier marks are on the other side now.
  struct crossings {
    std::size_t held_out_now_train = 0;
    std::size_t trained_now_held_out = 0;
  };

  explicit history_scan(row_history earlier);

  /// `hash` is of the row's content.
  void add(std::uint64_t hash, bool trains);

  crossings count_crossings() const;

  /// This job's marks, and then the earlier ones that it did not meet.
  row_history marks() const;

 private:
  static constexpr std::size_t run_rows = 32;

  /// What was seen of one hash.
  struct occurrences {
    std::uint64_t count = 0;
    /// The bits that were set at any time, and every time.
    std::uint32_t ever_trained = 0;
    std::uint32_t always_trained = UINT32_MAX;
  };

  /// The least hashes so far, which are the same sample in any order, and the earlier jobs' hashes.
  struct sampler {
    void add(std::uint64_t hash, std::uint32_t trained);
    std::vector<row_mark> unique_marks() const;

    std::map<std::uint64_t, occurrences> least;
    std::map<std::uint64_t, occurrences> sought;
  };

  row_history earlier_;
  sampler runs_;
  sampler rows_;

  /// The last rows, the newest at `length_ - 1` modulo their count.
  std::array<std::uint64_t, run_rows> recent_{};
  /// How many rows have passed since one repeated its neighbour.
  std::uint64_t length_ = 0;
  std::uint64_t run_hash_ = 0;
  std::uint32_t run_trained_ = 0;
};

}  // namespace troupe::internal
