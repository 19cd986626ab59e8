#include <fmt/core.h>

#include "apps/commands/command.hpp"
#include "learning/job/job_schema.hpp"

namespace troupe::internal {
namespace {

int print_schema() {
  fmt::print("{}", job_schema());
  return 0;
}

void declare_schema(command_parser& parser) {
  parser.runs(print_schema);
}

}  // namespace

command_type schema_command() {
  return {"schema", "Print the JSON Schema of job files, for an editor", declare_schema};
}

}  // namespace troupe::internal
