#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::internal {

/// Gathers the lines that `predict` writes, cell by cell.
class result_lines {
 public:
  virtual ~result_lines() = default;

  /// Comes first, with the names of the columns.
  virtual void begin(const std::vector<std::string>& columns) = 0;

  virtual void add(std::string_view cell) = 0;

  /// A cell of the input.
  virtual void add_kept(std::string_view cell) { add(cell); }

  /// In the shortest form that reads back as the same float.
  virtual void add(float number) = 0;

  virtual void add_count(std::size_t count) = 0;

  /// A result that a bad row lacks.
  virtual void add_absent() = 0;

  /// `row` is the one of the input that the line is about, from 0.
  virtual void end_line(std::uint64_t row) = 0;

  /// Passes on the lines that have gathered.
  virtual void flush() = 0;
};

inline constexpr std::array<std::string_view, 2> result_formats{"csv", "jsonl"};

/// `format` is one of `result_formats`. Each `flush` calls `write`.
std::unique_ptr<result_lines> make_result_lines(std::string_view format,
                                                std::function<void(std::string_view)> write);

}  // namespace troupe::internal
