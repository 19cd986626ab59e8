#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/option.hpp"

namespace troupe::internal {

extern const integer_option max_bad_rows_option;

/// `data.max_bad_rows`.
class bad_row_budget {
 public:
  explicit bad_row_budget(section& data);

  /// Counts a bad row, or throws `problem` if that is one too many.
  void spend(const std::string& problem);

  std::uint64_t allowed() const { return allowed_; }
  std::uint64_t spent() const { return spent_; }

  /// Lines that count the skipped rows, and name the first few.
  std::vector<std::string> notes() const;

 private:
  std::uint64_t allowed_;
  std::uint64_t spent_ = 0;
  std::vector<std::string> first_problems_;
};

}  // namespace troupe::internal
