#include "learning/base/identity.hpp"

#include <fmt/format.h>

#include <vector>

namespace troupe::internal {

std::string describe_difference(const job_identity& ours, std::string_view our_place,
                                const job_identity& theirs, std::string_view their_place) {
  constexpr std::size_t most_shown = 6;
  const auto value_in = [](const job_identity& identity, const std::string& key) {
    const auto found = identity.find(key);
    return found == identity.end() ? std::string("absent") : found->second;
  };
  job_identity all = ours;
  all.insert(theirs.begin(), theirs.end());
  std::vector<std::string> differences;
  for (const auto& entry : all) {
    const std::string our_value = value_in(ours, entry.first);
    const std::string their_value = value_in(theirs, entry.first);
    if (our_value != their_value)
      differences.push_back(fmt::format("{} is {} {}, but {} {}", entry.first, our_value, our_place,
                                        their_value, their_place));
  }
  if (differences.size() > most_shown) {
    const std::size_t more = differences.size() - most_shown;
    differences.resize(most_shown);
    differences.push_back(fmt::format("and {} more", more));
  }
  return fmt::format("{}", fmt::join(differences, "; "));
}

}  // namespace troupe::internal
