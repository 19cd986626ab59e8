#include "learning/data/csv/input_columns.hpp"

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/csv/column_names.hpp"

namespace troupe::internal {

input_columns::input_columns(const table_columns& columns) {
  for (const column& each : columns.all) {
    if (!each.is_input())
      continue;
    by_folded_title_.emplace(fold_name(each.title()), titles_.size());
    titles_.push_back(each.title());
  }
}

std::vector<std::string> input_columns::distinct_titles() const {
  std::vector<std::string> distinct;
  for (std::size_t input = 0; input < titles_.size(); ++input) {
    if (find(titles_[input]) == input)
      distinct.push_back(titles_[input]);
  }
  return distinct;
}

std::optional<std::size_t> input_columns::find(std::string_view title) const {
  const auto [first, end] = by_folded_title_.equal_range(fold_name(title));
  return first == end ? std::nullopt : std::optional{first->second};
}

void input_columns::find_cells(const raw_row& row, std::vector<std::string_view>& out) const {
  // A null view stands for a cell that is not yet found.
  out.assign(titles_.size(), {});
  for (const auto& [title, text] : row.cells) {
    const auto found = by_folded_title_.equal_range(fold_name(title));
    for (auto input = found.first; input != found.second; ++input) {
      if (out[input->second].data() != nullptr)
        throw bad_input("column \"{}\": the row has it twice; keep one", excerpt(title));
      out[input->second] = text.empty() ? "" : trim(text);
    }
  }
  for (std::size_t input = 0; input < out.size(); ++input) {
    if (out[input].data() == nullptr) {
      throw bad_input(
          "column \"{}\": the row does not have it; give an empty text for a missing value",
          excerpt(titles_[input]));
    }
  }
}

}  // namespace troupe::internal
