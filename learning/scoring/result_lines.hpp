#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::internal {

/// Gathers the lines that `predict` writes, cell by cell.
class result_lines {
 public:
  virtual ~result_lines() = default;

  virtual void add(std::string_view cell) = 0;

  /// A cell of the input.
  virtual void add_kept(std::string_view cell) { add(cell); }

  /// In the shortest form that reads back as the same float.
  virtual void add(float number) = 0;

  virtual void add_count(std::size_t count) = 0;

  /// A result that a bad row lacks.
  virtual void add_absent() = 0;

  virtual void end_line() = 0;

  /// What has gathered, for the caller to write and clear.
  std::string text;
};

inline constexpr std::array<std::string_view, 2> result_formats{"csv", "jsonl"};

/// `format` is one of `result_formats`.
std::unique_ptr<result_lines> make_result_lines(std::string_view format,
                                                const std::vector<std::string>& columns);

}  // namespace troupe::internal
