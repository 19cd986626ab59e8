#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"

namespace troupe::internal {

/// Where a row is stored.
struct row_location {
  std::uint32_t block = 0;
  std::uint32_t row = 0;

  bool operator==(const row_location&) const = default;
};

/// Rows in indexed blocks, whatever the file format. One scan has built the index and checked
/// the rows. Any number of threads may read at once.
class dataset {
 public:
  virtual ~dataset() = default;

  virtual const std::vector<source>& sources() const = 0;

  /// How many rows each block holds.
  virtual const std::vector<std::uint32_t>& block_rows() const = 0;

  /// A hash of the content, whatever its path or compression.
  virtual std::uint64_t fingerprint() const = 0;

  /// The bytes that the data set keeps in memory.
  virtual std::uint64_t resident_bytes() const = 0;

  /// Refuses, with file and row, a label that is no class number below `classes`.
  virtual void require_labels_below(std::int64_t classes) const = 0;

  /// Converts the given rows, in order. Reuses the memory of `out`.
  virtual void read(std::span<const row_location> rows, batch& out) const = 0;

  /// The sum of the given rows' weights. Each weighs 1 unless the format says otherwise.
  virtual double weight(std::span<const row_location> rows) const;

  std::uint64_t rows() const;
};

/// A job's data. Both sets have the same sources, and at least one row.
struct job_data {
  std::shared_ptr<const dataset> train;
  /// Null if the job has no test set.
  std::shared_ptr<const dataset> test;
};

/// Reads the `data` section and scans its files.
job_data open_data(section options);

}  // namespace troupe::internal
