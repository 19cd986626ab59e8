#include <cstdio>

#include "actors/runtime/log.hpp"
#include "apps/commands/commands.hpp"
#include "learning/scoring/evaluation.hpp"

namespace troupe::internal {

int eval_command(const scoring_arguments& arguments) {
  const section settings = read_data_settings(arguments.settings);
  const saved_model saved(arguments.model);
  const auto note = [](const std::string& line) { write_log(log_level::info, line); };
  if (!saved.note.empty())
    note(saved.note);
  std::fputs(to_json(evaluate(saved, arguments.files, settings, note)).c_str(), stdout);
  return 0;
}

}  // namespace troupe::internal
