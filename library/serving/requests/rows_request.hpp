#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/jsonl/on_demand.hpp"
#include "learning/retrieval/recommender.hpp"

namespace troupe::internal {

/// The body of a request to `/predict` or `/recommend`. Its texts refer to that body, and last
/// until the parser is used again.
struct rows_request {
  /// Throws `request_refusal`. What lies within the rows is not checked yet.
  rows_request(on_demand::parser& parser, std::string& body, bool recommends);

  /// These are JSON objects, but for a context that is absent.
  std::string_view context;
  std::vector<std::string_view> rows;

  /// How many items each row gets, and the ids of those that none may get.
  std::size_t count = usual_recommended;
  std::vector<std::string_view> excluded;
};

}  // namespace troupe::internal
