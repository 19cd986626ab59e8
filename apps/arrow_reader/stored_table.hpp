#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "apps/arrow_reader/columns.hpp"

namespace troupe::arrow_reader {

/// Rows that can be read without the rest of their file.
struct row_group {
  std::uint64_t rows = protocol::unknown_rows;
  std::uint64_t stored_bytes = 0;
};

using batch_sink = std::function<void(const arrow::RecordBatch&)>;

/// An open file of Parquet or Arrow.
class stored_table {
 public:
  virtual ~stored_table() = default;

  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  virtual std::vector<row_group> groups() const = 0;

  /// Whether its one group is all of a stream, however long.
  virtual bool is_stream() const { return false; }

  /// Gives `sink` all rows of a group, in batches that are safe to use, and that have at least the
  /// `wanted` columns.
  virtual void read(int group, std::span<const column> wanted, const batch_sink& sink) = 0;

  /// For people: where reading stopped, after `rows` rows of a group.
  virtual std::string describe_place(int group, std::uint64_t rows) const = 0;
};

using stored_bytes = std::shared_ptr<arrow::io::RandomAccessFile>;

/// A file whose bytes Troupe sends as they are asked for.
stored_bytes open_fetched(std::int64_t size);

std::unique_ptr<stored_table> open_parquet(const stored_bytes& file);
std::unique_ptr<stored_table> open_ipc_file(const stored_bytes& file);
std::unique_ptr<stored_table> open_ipc_stream(const stored_bytes& file);

inline void require_small_group(double decoded_bytes) {
  if (decoded_bytes > static_cast<double>(protocol::most_group_bytes)) {
    throw refusal("the columns that are read decode to more than the limit of " +
                  std::to_string(protocol::most_group_bytes >> 30U) +
                  " GiB; write the file with smaller row groups");
  }
}

}  // namespace troupe::arrow_reader
