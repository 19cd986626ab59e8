#pragma once

#include <troupe/c_api.h>

#include <cstdint>
#include <string>
#include <vector>

#include "learning/scoring/result_lines.hpp"

/// Gathers a command's results by column, for the caller to take as arrays.
struct troupe_results final : troupe::internal::result_lines {
  /// Declares the next columns. All are declared before `begin`.
  void expect(std::size_t count, troupe_column_type type);

  void begin(const std::vector<std::string>& names) override;
  void add(std::string_view cell) override;
  void add(float number) override;
  void add_count(std::size_t count) override;
  void add_absent() override;
  void end_line(std::uint64_t row) override;
  void flush() override {}

  /// Fills `views`. Nothing may be added afterwards.
  void finish();

  std::vector<troupe_column> views;
  std::vector<std::int64_t> rows;
  std::string report;

 private:
  struct gathered_column {
    troupe_column_type type = TROUPE_COLUMN_FLOAT32;
    std::string name;
    std::vector<float> numbers;
    /// Its counts, or the offsets of its texts.
    std::vector<std::int64_t> integers;
    std::string bytes;
  };

  std::vector<gathered_column> columns_;
  std::size_t next_ = 0;
};
