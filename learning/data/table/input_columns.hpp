#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/features/feature_set.hpp"
#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

/// Finds a model's inputs by their titles, in any case. A column that several features read is an
/// input for each.
class input_columns {
 public:
  input_columns() = default;
  explicit input_columns(const table_columns& columns);

  std::vector<std::string> distinct_titles() const;

  /// The words of a row that a program holds, until this thread's next call. Errors are
  /// `bad_input`.
  row_words extract(const raw_row& row, const feature_set& features, decimal_style style,
                    const cell_rules& rules, const cell_notation& notation) const;

 private:
  /// The first input with this title.
  std::optional<std::size_t> find(std::string_view title) const;

  /// Gives the text of each input. Refuses a row that lacks one, or has it twice.
  void find_cells(const raw_row& row, std::vector<std::string_view>& out) const;

  std::vector<std::string> titles_;
  std::multimap<std::string, std::size_t> by_folded_title_;
};

}  // namespace troupe::internal
