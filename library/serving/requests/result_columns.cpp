#include "library/serving/requests/result_columns.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "learning/base/json_string.hpp"

namespace troupe::internal {

void append_json_number(float number, std::string& out) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void result_column::append(std::span<const float> row, std::string& out) const {
  const std::span<const float> own = row.subspan(outputs.first, outputs.count);
  if (classes.empty())
    append_json_number(own.front(), out);
  else
    out += classes[std::ranges::max_element(own) - own.begin()];
}

std::vector<result_column> result_columns(const saved_model& saved) {
  std::vector<result_column> columns;
  for (const saved_task& task : saved.tasks) {
    if (task.scores_each_class()) {
      columns.push_back({task.column("class"), json_string(task.column("class")), task.outputs});
      std::ranges::transform(task.classes, std::back_inserter(columns.back().classes), json_string);
    }
    for (std::size_t output = task.outputs.first; output < task.outputs.end(); ++output)
      columns.push_back({saved.outputs[output], json_string(saved.outputs[output]), {output, 1}});
  }
  return columns;
}

}  // namespace troupe::internal
