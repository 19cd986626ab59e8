#pragma once

#include <cstddef>
#include <cstdint>

#include "learning/job/prepared_job.hpp"

namespace troupe::internal {

/// How many rows a training batch has, unless it is an epoch's last.
std::size_t full_batch_rows(const prepared_job& job);

struct worker_memory {
  /// How many elements of the parameters it holds.
  std::uint64_t parameters = 0;
  std::uint64_t parameter_bytes = 0;
  std::uint64_t activation_bytes = 0;
};

/// `rank` counts within a group.
worker_memory memory_of_worker(const prepared_job& job, std::uint32_t rank);

/// The table rows that one Worker pulls for the first batch, on average.
std::uint64_t pulled_bytes(const prepared_job& job);

/// What the data sets keep in memory.
std::uint64_t data_bytes(const prepared_job& job);

/// For a node with these Workers and Servers, numbered through all groups.
std::uint64_t memory_of_node(const prepared_job& job, range workers, range servers,
                             std::uint64_t pulled);

}  // namespace troupe::internal
