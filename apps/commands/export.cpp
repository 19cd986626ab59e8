#include "actors/runtime/log.hpp"
#include "apps/commands/command.hpp"
#include "learning/storage/model_source.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

struct export_arguments {
  std::filesystem::path model;
  std::filesystem::path file;
};

int export_run(const export_arguments& arguments) {
  const std::filesystem::path& file = arguments.file;
  if (file.extension() != ".safetensors" && path_exists(file))
    throw bad_input("{} exists, and is not named as a model is; name a new file, or a .safetensors",
                    file.string());
  if (const auto run = run_holding(file); !run.empty() && run != run_holding(arguments.model))
    throw bad_input("{} is the model of another run; name a file outside {}", file.string(),
                    run.string());
  const opened_model model = open_model(arguments.model);
  if (!model.note.empty())
    write_log(log_level::info, model.note);
  replace_file(file, model.file.bytes());
  return 0;
}

void declare_export(command_parser& parser) {
  export_arguments& arguments = parser.runs(export_run);
  parser.text("RUN", "DIR", arguments.model, "A run's folder, or one of its checkpoints")
      .required();
  parser.text("FILE", "FILE", arguments.file, "The model file to write").required();
}

}  // namespace

command_type export_command() {
  return {"export", "Write a run's latest model to a file, whether or not the run has finished",
          declare_export};
}

}  // namespace troupe::internal
