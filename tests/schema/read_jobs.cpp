// Reads jobs as `troupe check` does, one from each line of standard input, and answers each with
// its error as a line of JSON, or with "". A process for each would take minutes.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "learning/job/prepared_job.hpp"

namespace troupe::internal {
namespace {

nlohmann::json refusal_of(const std::string& text) {
  try {
    const prepared_job accepted(parse_job(text, "."));
    return "";
  } catch (const error& cause) {
    return cause.what();
  }
}

}  // namespace
}  // namespace troupe::internal

// NOLINTNEXTLINE(bugprone-exception-escape): any other exception is to fail the test.
int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << troupe::internal::refusal_of(line) << '\n' << std::flush;
}
