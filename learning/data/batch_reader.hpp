#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "learning/base/ranges.hpp"
#include "learning/data/dataset.hpp"
#include "learning/data/row_order.hpp"

namespace troupe::internal {

/// How a data set is cut into batches. The last batch of an epoch may be short.
struct batching {
  std::uint32_t batch_size = 1;
  bool shuffle = false;
  std::uint64_t seed = 0;
};

/// A place in the stream of rows.
struct data_position {
  std::uint64_t epoch = 0;
  std::uint64_t row = 0;

  bool operator==(const data_position&) const = default;
};

std::uint64_t batches_per_epoch(std::uint64_t rows, std::uint32_t batch_size);

/// Where batch `number` begins, counting batches from 0 through all epochs.
data_position position_of_batch(std::uint64_t number, std::uint64_t rows, std::uint32_t batch_size);

/// Reads one worker's part of each batch. A batch holds the same rows for any number of workers,
/// and the parts are near-equal runs of it in rank order. For one thread at a time.
class batch_reader {
 public:
  batch_reader(std::shared_ptr<const dataset> data, batching how, std::uint32_t worker,
               std::uint32_t workers);

  /// Reads this worker's part of batch `number`, in any order of calls. Returns the weight of the
  /// whole batch, over all workers.
  double read(std::uint64_t number, batch& out);

  /// How many rows batch `number` has, over all workers.
  std::size_t rows_in(std::uint64_t number) const;

  /// As `read`, for any run of the batch's rows.
  double read(std::uint64_t number, range part, batch& out);

 private:
  std::shared_ptr<const dataset> data_;
  std::uint32_t batch_size_;
  std::uint32_t worker_;
  std::uint32_t workers_;
  row_order order_;
  /// The rows of the whole batch, kept for its memory.
  std::vector<row_location> locations_;
};

}  // namespace troupe::internal
