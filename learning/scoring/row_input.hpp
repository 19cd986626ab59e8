#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

class table_source;

/// The rows that a saved model is given: files, or a table in memory.
class row_input {
 public:
  row_input(std::vector<std::filesystem::path> files) : files_(std::move(files)) {}
  row_input(std::initializer_list<std::filesystem::path> files) : files_(files) {}

  /// `table` must outlive this and its streams.
  explicit row_input(const table_source& table) : table_(&table) {}

  /// For messages.
  std::string name() const;

  /// As `preprocessor::open`, and as `open_reading_ahead`.
  std::unique_ptr<row_stream> open(const preprocessor& format, stream_options options) const;
  std::unique_ptr<row_stream> open_reading_ahead(const preprocessor& format,
                                                 stream_options options) const;

  /// If given, its streams call it before each batch. It may throw to end the work.
  std::function<void()> before_batch;

 private:
  std::unique_ptr<row_stream> open_table(const preprocessor& format, stream_options options) const;
  std::unique_ptr<row_stream> watched(std::unique_ptr<row_stream> stream) const;

  std::vector<std::filesystem::path> files_;
  const table_source* table_ = nullptr;
};

}  // namespace troupe::internal
