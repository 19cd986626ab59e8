#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/arrow/imported_type.hpp"
#include "learning/data/columns/table_source.hpp"

namespace troupe::internal {

/// A table in memory, from Arrow's C stream interface. It holds the record batches and copies none.
/// Threads may share it. Errors are `bad_input`.
class imported_table final : public table_source {
 public:
  /// Reads the stream to its end.
  imported_table(arrow_owned<ArrowArrayStream> stream, std::string name);

  std::string name() const override { return name_; }
  std::unique_ptr<table_reader> open(const table_request& request) const override;
  std::vector<std::string> column_names() const override;

  /// It has one group, of all the rows.
  const stored_schema& schema() const { return schema_; }

 private:
  friend class frame_encoder;

  void read_stream(ArrowArrayStream& stream);

  std::string name_;
  imported_type type_;
  std::vector<imported_column> columns_;
  stored_schema schema_;
  /// None is empty.
  std::vector<arrow_owned<ArrowArray>> batches_;
};

/// Gives a table's rows in their order, as frames of the kind `batch`.
class frame_encoder {
 public:
  /// `columns` are places in the schema, and have a meaning. `table` must outlive it.
  frame_encoder(const imported_table& table, std::span<const std::uint32_t> columns,
                std::size_t most_rows);

  /// Moves on to the next frame and returns its count of rows, which is 0 at the end.
  std::size_t next();

  std::string_view frame() const { return frame_.bytes(); }

  /// The part of the frame that holds one of the columns.
  std::string_view column(std::size_t number) const {
    return frame().substr(bounds_[number], bounds_[number + 1] - bounds_[number]);
  }

 private:
  bool encode(range rows);

  const imported_table& table_;
  std::vector<std::uint32_t> columns_;
  std::size_t most_rows_;
  /// Fewer than that while the rows are large.
  std::size_t fitting_rows_;
  std::size_t batch_ = 0;
  std::size_t rows_of_batch_ = 0;
  std::uint64_t rows_done_ = 0;
  arrow_protocol::frame_builder frame_;
  std::vector<std::size_t> bounds_;
};

}  // namespace troupe::internal
