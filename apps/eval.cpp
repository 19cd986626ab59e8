#include <cstdio>

#include "apps/commands.hpp"
#include "learning/scoring/evaluation.hpp"

namespace troupe::internal {

int eval_command(const scoring_arguments& arguments) {
  const section settings = read_data_settings(arguments.settings);
  const saved_model saved(arguments.model);
  std::fputs(to_json(evaluate(saved, arguments.files, settings)).c_str(), stdout);
  return 0;
}

}  // namespace troupe::internal
