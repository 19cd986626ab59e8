#include "apps/commands/shared_arguments.hpp"

#include "config/error.hpp"
#include "config/json_text.hpp"
#include "config/option_checks.hpp"
#include "config/paths.hpp"
#include "config/rank_settings.hpp"

namespace troupe::internal {

void job_arguments::declare(command_parser& parser) {
  parser.text("JOB", "FILE", file, "The job file; - is standard input").required();
  parser.text("--cluster", "FILE", overrides.cluster_file, "Replaces the job's cluster section");
  parser.repeated("--set", "KEY=VALUE", overrides.settings,
                  "Changes a key of the job; VALUE is JSON, or else a string. Repeatable");
}

job job_arguments::load() const {
  return file == "-" ? parse_job(read_json_text("/dev/stdin", "job file"), {}, overrides)
                     : load_job(file, overrides);
}

void scoring_arguments::declare(command_parser& parser) {
  parser.text("MODEL", "PATH", model, "A model file, or a run's folder").required();
  parser
      .texts("FILE", "FILE", files,
             "The rows; - is standard input, whose format --set data.format gives")
      .required();
  parser.repeated("--set", "data.KEY=VALUE", settings,
                  "Says how the files are written, as in data.max_bad_rows=10. Repeatable");
}

void world_arguments::declare(command_parser& parser) {
  declare_only_ranks(parser);
  parser.text("--out", "DIR", out,
              "The folder that keeps the checkpoints, so that a later start resumes");
  parser.flag("--fresh", fresh, "Starts over, replacing the checkpoints in DIR");
}

void world_arguments::declare_only_ranks(command_parser& parser) {
  parser.count("-n", 1, largest_world_size, ranks, "The count of ranks").required();
}

communicator_options world_arguments::tracker_options() const {
  communicator_options options = options_without_rank(given_settings{});
  options.size = ranks;
  if (!out.empty())
    options.out = absolute_path(out);
  if (fresh && options.out.empty())
    throw bad_input("--fresh needs --out, the folder whose checkpoints it removes");
  return options;
}

void watch_arguments::declare(command_parser& parser) {
  parser
      .text("JOB", "DIR|URL", target, "A run's folder or s3:// location, or a node's telemetry URL")
      .required();
}

}  // namespace troupe::internal
