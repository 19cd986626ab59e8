#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "actors/runtime/log.hpp"
#include "apps/commands/command.hpp"
#include "config/job.hpp"
#include "learning/init/job_draft.hpp"
#include "learning/job/prepared_job.hpp"

namespace troupe::internal {
namespace {

struct init_arguments {
  draft_request request;
  std::vector<std::string> settings;
};

/// A refusal's advice names keys of a job, and there is none yet.
job_draft draft_or_advise(const draft_request& request) {
  try {
    return draft_job(request);
  } catch (const error& cause) {
    const std::string_view text = cause.what();
    if (text.find(" data.") == std::string_view::npos)
      throw;
    throw error(cause.kind(),
                fmt::format("{}. init takes such a key as --set data.KEY=VALUE{}", text,
                            text.find("data.columns") == std::string_view::npos
                                ? ""
                                : ", and a label without a name by its index, as in --label 0"));
  }
}

int print_job(const init_arguments& arguments) {
  draft_request request = arguments.request;
  request.data = read_data_settings(arguments.settings);
  const job_draft draft = draft_or_advise(request);
  fmt::print("{}", draft.text);
  // So that no warning lands within the job on a terminal.
  std::fflush(stdout);
  for (const std::string& warning : draft.warnings)
    write_log(log_level::warning, warning);
  if (!draft.is_quick_to_check) {
    write_log(log_level::info, "not all rows were read; troupe check holds the job to all of them");
    return 0;
  }
  try {
    const prepared_job checked(parse_job(draft.text, {}));
  } catch (const error& cause) {
    throw error(cause.kind(),
                fmt::format("the job is printed, but cannot run yet: {}", cause.what()));
  }
  return 0;
}

void declare_init(command_parser& parser) {
  init_arguments& arguments = parser.runs(print_job);
  parser.text("FILE", "FILE", arguments.request.files, "The training rows: a file, folder or glob")
      .required();
  parser.repeated("--label", "COLUMN", arguments.request.labels,
                  "The column to predict, by its name or its index from 0. Repeatable");
  parser.text("--model", "TYPE", arguments.request.model,
              "A ready-made model (default: dcn_v2, and mmoe for several labels)");
  parser.repeated("--set", "data.KEY=VALUE", arguments.settings,
                  "Says how the file is written, as in data.encoding=latin-1. Repeatable");
}

}  // namespace

command_type init_command() {
  return {"init", "Print a job for a file of rows, with the reason for each column's feature",
          declare_init};
}

}  // namespace troupe::internal
