#include <cstdio>

#include "actors/runtime/log.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "learning/scoring/evaluation.hpp"

namespace troupe::internal {
namespace {

int evaluate_files(const scoring_arguments& arguments) {
  const section settings = read_data_settings(arguments.settings);
  const saved_model saved(arguments.model);
  const auto note = [](const std::string& line) { write_log(log_level::info, line); };
  if (!saved.note.empty())
    note(saved.note);
  std::fputs(to_json(evaluate(saved, arguments.paths(), settings, note)).c_str(), stdout);
  return 0;
}

void declare_eval(command_parser& parser) {
  parser.runs(evaluate_files).declare(parser);
}

}  // namespace

command_type eval_command() {
  return {"eval", "Print a model's metrics on labelled rows, as JSON", declare_eval};
}

}  // namespace troupe::internal
