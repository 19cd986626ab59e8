#include "learning/data/table/input_columns.hpp"

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {

input_columns::input_columns(const table_columns& columns) {
  for (const column& each : columns.inputs()) {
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

row_words input_columns::extract(const raw_row& row, const feature_set& features,
                                 decimal_style style, const cell_rules& rules,
                                 const cell_notation& notation) const {
  struct scratch {
    std::vector<std::string_view> texts;
    std::vector<typed_column> columns;
    std::vector<column_cells> cells;
    extraction rows;
    std::vector<std::uint64_t> words;
  };
  thread_local scratch own;
  find_cells(row, own.texts);
  own.columns.resize(titles_.size());
  own.cells.clear();
  for (std::size_t input = 0; input < titles_.size(); ++input) {
    own.columns[input].texts.assign(1, own.texts[input]);
    own.cells.emplace_back(own.columns[input], style, rules, notation);
  }
  own.rows.begin(own.cells, 0, 1, features.fixed_words());
  features.extract(own.rows);
  if (!own.rows.faults.empty()) {
    const auto& [input, problem] = own.rows.faults.front();
    throw bad_input("column \"{}\": {}", excerpt(titles_[input]), problem.reason);
  }
  own.words.clear();
  features.append_words(own.rows, 0, own.words);
  return own.words;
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
      out[input->second] = text.empty() ? "" : text;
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
