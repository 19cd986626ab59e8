#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/csv/columns.hpp"
#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

/// Finds a model's inputs by their titles, in any case. The inputs are its numeric columns and then
/// its categorical ones. A column may be both, and is then two inputs.
class input_columns {
 public:
  input_columns() = default;
  explicit input_columns(const table_columns& columns);

  const std::vector<std::string>& titles() const { return titles_; }
  std::vector<std::string> distinct_titles() const;

  /// The first input with this title.
  std::optional<std::size_t> find(std::string_view title) const;

  /// Gives the trimmed text of each input. Refuses a row that lacks one, or has it twice.
  void find_cells(const raw_row& row, std::vector<std::string_view>& out) const;

 private:
  std::vector<std::string> titles_;
  std::multimap<std::string, std::size_t> by_folded_title_;
};

}  // namespace troupe::internal
