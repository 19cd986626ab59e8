#include "library/serving/requests/item_finder.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "learning/base/json_string.hpp"
#include "library/serving/requests/request_limits.hpp"
#include "library/serving/requests/result_columns.hpp"

namespace troupe::internal {

item_finder::item_finder(const served_model& model)
    : item_finder(model, find_vector_output(*model.saved().model, "query")) {}

item_finder::item_finder(const served_model& model, vector_output query)
    : row_gatherer(model, query.features, model.retrieval()->query_column()),
      retrieval_(*model.retrieval()),
      query_(std::move(query)),
      output_number_(model.saved().model->sources.size() + query_.layers.back()),
      id_key_(fmt::format(",{}:", json_string(retrieval_.item_column()))),
      scorer_(model.saved()),
      unknown_(*model.saved().model) {}

void item_finder::require_room(std::size_t rows, std::size_t count) const {
  require_at_most(rows, request_limits::queries, "queries");
  require_at_most(rows * std::min(count, retrieval_.items().size()),
                  request_limits::recommendations, "recommendations");
}

std::string item_finder::reply(const open_request& request) const {
  std::string out = R"({"recommendations":[)";
  for (const std::vector<scored_item>& best : request.items) {
    out += out.back() == '[' ? "[" : ",[";
    for (std::size_t place = 0; place < best.size(); ++place) {
      out.append(place == 0 ? "" : ",").append(R"({"rank":)").append(std::to_string(place + 1));
      out.append(id_key_).append(json_string(retrieval_.items().id_of(best[place].number)));
      append_json_number(best[place].score, out.append(R"(,"score":)"));
      out += '}';
    }
    out += ']';
  }
  return out += "]}";
}

std::vector<key_counts> item_finder::take_key_counts() {
  std::vector<key_counts> counts = unknown_.counts();
  unknown_.clear();
  std::erase_if(counts, [&](const key_counts& each) {
    return std::ranges::count(query_.features, each.feature) == 0;
  });
  return counts;
}

void item_finder::score(const batch& rows, std::span<const row_owner> owners) {
  scorer_.run_layers(rows, query_.layers);
  unknown_.add(scorer_);
  const std::span<const float> vectors = scorer_.pass().output_of(output_number_);
  for (range part; part.end() < owners.size();) {
    part = {part.end(), 1};
    const std::size_t count = owners[part.first].request->count;
    const std::size_t most = retrieval_.items().queries_at_once(count);
    while (part.end() < owners.size() && part.count < most &&
           owners[part.end()].request->count == count)
      ++part.count;
    search(vectors, owners, part);
  }
}

void item_finder::search(std::span<const float> vectors, std::span<const row_owner> owners,
                         range rows) {
  std::vector<std::uint64_t> queries;
  for (std::size_t row = rows.first; !retrieval_.query_column().empty() && row < rows.end(); ++row)
    queries.push_back(excluded_pairs::query_key(other_cell(row)));
  const item_index& items = retrieval_.items();
  const auto leaves_out = [&](std::size_t query, std::uint32_t item) {
    const auto& ids = owners[rows.first + query].request->excluded;
    return (!queries.empty() && retrieval_.excluded().contains(queries[query], item)) ||
           (!ids.empty() && ids.contains(excluded_pairs::query_key(items.id_of(item))));
  };
  try {
    auto found = items.search(vectors.subspan(rows.first * query_.width, rows.count * query_.width),
                              owners[rows.first].request->count, leaves_out);
    for (std::size_t query = 0; query < rows.count; ++query)
      owners[rows.first + query].request->items.push_back(std::move(found[query]));
  } catch (const error& cause) {
    if (cause.kind() != error_kind::bad_input)
      throw;
    if (rows.count == 1)
      return refuse_as_not_finite(owners[rows.first]);
    // The search does not tell whose score was not finite.
    for (std::size_t row = rows.first; row < rows.end(); ++row)
      search(vectors, owners, {row, 1});
  }
}

}  // namespace troupe::internal
