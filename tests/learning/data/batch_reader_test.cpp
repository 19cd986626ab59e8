#include "learning/data/batch_reader.hpp"

#include <algorithm>
#include <numeric>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;

/// Each row's label is its number in the file.
class numbered_rows final : public dataset {
 public:
  explicit numbered_rows(std::vector<std::uint32_t> blocks, std::uint32_t streams = 1,
                         bool says_unit_weights = false)
      : blocks_(std::move(blocks)), streams_(streams), says_unit_weights_(says_unit_weights) {}

  const std::vector<source>& sources() const override { return sources_; }
  const std::vector<std::uint32_t>& block_rows() const override { return blocks_; }
  std::uint64_t fingerprint() const override { return 0; }
  std::uint64_t resident_bytes() const override { return 0; }
  void require_labels_below(std::int64_t /*classes*/) const override {}
  std::uint32_t most_streams() const override { return streams_; }
  bool has_unit_weights() const override { return says_unit_weights_; }

  void read(std::span<const row_location> rows, batch& out) const override {
    out = {.rows = rows.size()};
    for (const row_location each : rows) {
      out.labels.push_back(static_cast<float>(
          std::accumulate(blocks_.begin(), blocks_.begin() + each.block, each.row)));
    }
  }

 private:
  std::vector<source> sources_;
  std::vector<std::uint32_t> blocks_;
  std::uint32_t streams_;
  bool says_unit_weights_;
};

/// Batch `number`, joined from all workers' parts.
struct whole_batch {
  whole_batch(const std::vector<std::uint32_t>& blocks, batching how, std::uint32_t workers,
              std::uint64_t number) {
    for (std::uint32_t worker = 0; worker < workers; ++worker) {
      batch part;
      batch_reader reader(std::make_shared<numbered_rows>(blocks), how, worker, workers);
      weights.push_back(reader.read(number, part));
      part_rows.push_back(part.rows);
      rows.insert(rows.end(), part.labels.begin(), part.labels.end());
    }
  }

  std::vector<float> rows;
  std::vector<std::size_t> part_rows;
  std::vector<double> weights;
};

TEST(batch_reader, counts_batches_through_the_epochs) {
  EXPECT_EQ(batches_per_epoch(60'000, 128), 469U);
  EXPECT_EQ(batches_per_epoch(256, 128), 2U);
  EXPECT_EQ(batches_per_epoch(1, 128), 1U);
  EXPECT_EQ(position_of_batch(468, 60'000, 128), (data_position{0, 59'904}));
  EXPECT_EQ(position_of_batch(2 * 469 + 1, 60'000, 128), (data_position{2, 128}));
}

TEST(batch_reader, gives_a_batch_the_same_rows_for_any_workers) {
  const batching how{16, true, 3};
  for (std::uint64_t number = 0; number < 15; ++number) {
    const whole_batch alone({60, 0, 7, 33}, how, 1, number);
    for (const std::uint32_t workers : {3U, 5U}) {
      const whole_batch shared({60, 0, 7, 33}, how, workers, number);
      EXPECT_EQ(shared.rows, alone.rows);
      EXPECT_THAT(shared.weights, testing::Each(static_cast<double>(alone.rows.size())));
    }
  }
}

TEST(batch_reader, finds_the_same_part_without_looking_at_the_others) {
  const std::vector<std::uint32_t> blocks{60, 0, 7, 35};
  for (const std::uint32_t streams : {1U, 16U}) {
    for (std::uint32_t worker = 0; worker < 3; ++worker) {
      const batching how{50, true, 3};
      batch_reader whole(std::make_shared<numbered_rows>(blocks, streams), how, worker, 3);
      batch_reader own(std::make_shared<numbered_rows>(blocks, streams, true), how, worker, 3);
      for (std::uint64_t number = 0; number < 7; ++number) {
        batch expected;
        batch found;
        EXPECT_EQ(own.read(number, found), whole.read(number, expected));
        EXPECT_EQ(found.labels, expected.labels);
      }
    }
  }
}

TEST(batch_reader, visits_every_row_once_an_epoch) {
  std::vector<std::vector<float>> epochs(2);
  for (std::uint64_t number = 0; number < 16; ++number) {
    const auto rows = whole_batch({1000, 7, 0}, {128, true, 1}, 3, number).rows;
    epochs[number / 8].insert(epochs[number / 8].end(), rows.begin(), rows.end());
  }
  EXPECT_NE(epochs[0], epochs[1]);
  std::vector<float> all(1007);
  std::iota(all.begin(), all.end(), 0.0F);
  for (auto& rows : epochs) {
    std::ranges::sort(rows);
    EXPECT_EQ(rows, all);
  }
}

TEST(batch_reader, ends_an_epoch_with_a_short_batch) {
  EXPECT_THAT(whole_batch({4, 8}, {7}, 3, 0).part_rows, ElementsAre(3, 2, 2));
  EXPECT_THAT(whole_batch({4, 8}, {7}, 3, 1).rows, ElementsAre(7, 8, 9, 10, 11));
  EXPECT_THAT(whole_batch({4, 8}, {7}, 3, 2).rows, ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST(batch_reader, leaves_spare_workers_without_rows) {
  const whole_batch small({2}, {128}, 5, 0);
  EXPECT_THAT(small.part_rows, ElementsAre(1, 1, 0, 0, 0));
  EXPECT_THAT(small.weights, testing::Each(2.0));
}

TEST(batch_reader, reads_in_any_order) {
  // Batch 65 lies across the end of the first window, and batch 70 ends the epoch.
  const std::vector<std::uint32_t> blocks{40'000, 30'500};
  const batching how{1000, true, 9};
  batch_reader reader(std::make_shared<numbered_rows>(blocks), how, 0, 1);
  batch read;
  for (const std::uint64_t number : {65U, 200U, 0U, 70U, 65U, 71U}) {
    reader.read(number, read);
    EXPECT_EQ(read.labels, whole_batch(blocks, how, 1, number).rows);
  }
}

}  // namespace
}  // namespace troupe::internal
