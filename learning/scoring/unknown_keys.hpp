#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/scorer.hpp"

namespace troupe::internal {

/// Whether any table of `saved` has a row for a key.
key_lookup known_keys(const saved_model& saved);

/// How often a feature's keys have occurred, and how often no table had a row for one.
struct key_counts {
  std::string feature;
  std::uint64_t all = 0;
  std::uint64_t unknown = 0;
};

/// Counts occurrences in the sources that some table reads.
class unknown_key_counter {
 public:
  /// Keeps `model` by reference.
  explicit unknown_key_counter(const graph& model);

  /// Counts the rows that `runner` has just scored, which must be unchanged.
  void add(const scorer& runner);

  /// Leaves out the features whose keys never occurred.
  std::vector<key_counts> counts() const;

  void clear();

  /// For each feature, the share of its keys' occurrences for which no table has a row. Leaves out
  /// those that never occurred.
  named_metrics shares() const;

 private:
  struct occurrences {
    std::uint64_t all = 0;
    std::uint64_t unknown = 0;
  };

  const std::vector<source>& sources_;
  /// By source, and then by field.
  std::map<std::size_t, std::vector<occurrences>> counts_;
};

}  // namespace troupe::internal
