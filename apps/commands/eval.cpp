#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <cstdio>

#include "actors/runtime/log.hpp"
#include "apps/commands/result_output.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "config/names.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/scoring/evaluation.hpp"

namespace troupe::internal {
namespace {

struct eval_arguments {
  scoring_arguments scoring;
  std::vector<std::string> cutoffs;
  bool measures_importance = false;
};

std::vector<std::uint32_t> read_cutoffs(const std::vector<std::string>& lists) {
  std::vector<std::uint32_t> cutoffs;
  for (const std::string& list : lists) {
    for (const absl::string_view part : absl::StrSplit(list, ',')) {
      const std::string word(absl::StripAsciiWhitespace(part));
      const std::optional<std::uint32_t> cutoff = cutoff_in(word);
      if (!cutoff) {
        throw bad_input("-k: \"{}\" is not a whole number from 1 to {}; write it as in -k 5,20",
                        excerpt(word), most_cutoff);
      }
      cutoffs.push_back(*cutoff);
    }
  }
  return cutoffs;
}

int evaluate_files(const eval_arguments& arguments) {
  const scoring_arguments& scoring = arguments.scoring;
  const section settings = read_data_settings(scoring.settings);
  const evaluation_options options{read_cutoffs(arguments.cutoffs), arguments.measures_importance};
  const saved_model saved(scoring.model);
  const auto note = [](const std::string& line) { write_log(log_level::info, line); };
  report_origin(saved);
  std::fputs(to_json(evaluate(saved, scoring.paths(), settings, note, options)).c_str(), stdout);
  return 0;
}

void declare_eval(command_parser& parser) {
  eval_arguments& arguments = parser.runs(evaluate_files);
  arguments.scoring.declare(parser);
  parser.repeated(
      "-k", "K", arguments.cutoffs,
      fmt::format("Each K of ndcg@K and recall@K, with commas between them ({})", usual_cutoff));
  parser.flag("--importance", arguments.measures_importance,
              "Add how much worse each metric gets when a feature is shuffled among the rows");
}

}  // namespace

command_type eval_command() {
  return {"eval", "Print a model's metrics on labelled rows, as JSON", declare_eval};
}

}  // namespace troupe::internal
