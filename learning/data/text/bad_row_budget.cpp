#include "learning/data/text/bad_row_budget.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_named_problems = 5;

}  // namespace

constinit const integer_option max_bad_rows_option{
    "max_bad_rows", "How many bad rows may be skipped, over all sets.", {.least = 0}, 0};

bad_row_budget::bad_row_budget(section& data) : allowed_(max_bad_rows_option.read(data)) {}

void bad_row_budget::spend(const std::string& problem) {
  if (allowed_ == 0)
    throw bad_input("{}. To skip such rows, set data.max_bad_rows", problem);
  if (spent_ == allowed_) {
    throw bad_input("{}. That makes {} bad rows, and data.max_bad_rows is {}. The first was {}",
                    problem, spent_ + 1, allowed_, first_problems_.front());
  }
  if (++spent_ <= most_named_problems)
    first_problems_.push_back(problem);
}

std::vector<std::string> bad_row_budget::notes() const {
  std::vector<std::string> lines;
  if (spent_ > 0) {
    lines.push_back(fmt::format("skipped {} bad row{}, of the {} that data.max_bad_rows allows",
                                spent_, spent_ == 1 ? "" : "s", allowed_));
  }
  for (const std::string& problem : first_problems_)
    lines.push_back("skipped " + problem);
  return lines;
}

}  // namespace troupe::internal
