#include <algorithm>
#include <string>
#include <vector>

#include "actors/runtime/log.hpp"
#include "apps/commands/result_output.hpp"
#include "learning/retrieval/recommender.hpp"

namespace troupe::internal {
namespace {

struct recommend_arguments : result_arguments {
  std::string items;
  int count = usual_recommended;
  std::vector<std::string> excluded;
  std::string excluded_by;
};

void require_coherent(const recommend_arguments& arguments) {
  if (std::ranges::count(arguments.files, "-") + std::ranges::count(arguments.excluded, "-") +
          (arguments.items == "-" ? 1 : 0) >
      1)
    throw bad_input("standard input can be read only once; give - for one file at most");
  if (!arguments.excluded_by.empty() && arguments.excluded.empty())
    throw bad_input("--exclude-by needs --exclude, the file of pairs to leave out");
}

int recommend_for_files(const recommend_arguments& arguments) {
  require_coherent(arguments);
  const stream_options options = arguments.reading();
  const saved_model saved(arguments.model);
  report_origin(saved);
  recommender model(saved);
  arguments.warn_of_namesakes(model.columns());
  report_counts(model.add_items({arguments.items}, options), "left out");
  const auto count = static_cast<std::size_t>(arguments.count);
  if (const std::string line = model.describe_shortfall(arguments.items, count); !line.empty())
    write_log(log_level::warning, line);
  if (!arguments.excluded.empty()) {
    model.exclude(
        std::vector<std::filesystem::path>(arguments.excluded.begin(), arguments.excluded.end()),
        options, arguments.excluded_by);
  }
  report_counts(
      model.write_recommendations(arguments.paths(), options, count, *arguments.output_lines()),
      "left out");
  return 0;
}

void declare_recommend(command_parser& parser) {
  recommend_arguments& arguments = parser.runs(recommend_for_files);
  arguments.declare_with_output(parser);
  parser.text("--items", "FILE", arguments.items, "The items to choose from, with their features")
      .required();
  parser.count("-k", 1, most_recommended, arguments.count,
               fmt::format("How many items each row gets ({})", arguments.count));
  parser.repeated(
      "--exclude", "FILE", arguments.excluded,
      "Pairs of a query and an item to leave out, such as the training rows. Repeatable");
  parser.text("--exclude-by", "COLUMN", arguments.excluded_by,
              "The column that tells whose those pairs are (that of the query's first id)");
}

}  // namespace

command_type recommend_command() {
  return {"recommend", "Write each row's best items, by a two-tower model", declare_recommend};
}

}  // namespace troupe::internal
