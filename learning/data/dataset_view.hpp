#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// A data set that answers as another does, except in what a derived class overrides.
class dataset_view : public dataset {
 public:
  const std::vector<source>& sources() const override { return whole_->sources(); }
  const std::vector<std::uint32_t>& block_rows() const override { return whole_->block_rows(); }
  std::uint64_t fingerprint() const override { return whole_->fingerprint(); }
  std::uint64_t resident_bytes() const override { return whole_->resident_bytes(); }
  std::vector<row_location> skipped_rows() const override { return whole_->skipped_rows(); }
  std::uint32_t window_rows() const override { return whole_->window_rows(); }
  std::uint32_t most_streams() const override { return whole_->most_streams(); }

  void require_labels_below(std::int64_t classes) const override {
    whole_->require_labels_below(classes);
  }

  const dataset& whole() const { return *whole_; }

 protected:
  explicit dataset_view(std::shared_ptr<const dataset> whole) : whole_(std::move(whole)) {}

 private:
  std::shared_ptr<const dataset> whole_;
};

enum class data_part : std::uint8_t { train, validation, test };

/// One set's rows of a data set, in their order. It has the blocks of the whole, of which some may
/// be empty.
class subset_view : public dataset_view {
 public:
  const std::vector<std::uint32_t>& block_rows() const final { return block_rows_; }
  std::uint64_t fingerprint() const final { return fingerprint_; }
  std::uint64_t resident_bytes() const final;
  std::vector<row_location> skipped_rows() const final;
  std::uint32_t window_rows() const final;

  void read(std::span<const row_location> rows, batch& out) const final {
    whole().read(in_whole(rows), out);
  }

  double weight(std::span<const row_location> rows) const final {
    return whole().weight(in_whole(rows));
  }

  bool has_unit_weights() const final { return whole().has_unit_weights(); }

  /// The result lasts until this thread's next call.
  std::span<const row_location> in_whole(std::span<const row_location> rows) const;

 protected:
  /// How many rows come before a block: of the whole, and of this set.
  struct block_start {
    std::uint64_t row = 0;
    std::uint64_t rank = 0;
  };

  subset_view(std::shared_ptr<const dataset> all_rows, data_part part, std::uint64_t identity)
      : dataset_view(std::move(all_rows)), part_(part), fingerprint_(identity) {}

  data_part part() const { return part_; }

  /// For a derived class's constructor, once `count_between` works.
  void count_rows();

  // Here rows are numbered from 0 through the whole.

  /// How many of the rows [first, end) are this set's.
  virtual std::uint64_t count_between(std::uint64_t first, std::uint64_t end) const = 0;

  /// The row that has `earlier` others of this set before it in the block from `start` to `end`.
  virtual std::uint64_t find(block_start start, std::uint64_t end, std::uint32_t earlier) const = 0;

 private:
  data_part part_;
  std::uint64_t fingerprint_;
  std::vector<std::uint32_t> block_rows_;
  /// For each block, and then for the end.
  std::vector<block_start> starts_;
};

}  // namespace troupe::internal
