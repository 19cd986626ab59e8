#include "actors/runtime/log.hpp"
#include "apps/commands/result_output.hpp"
#include "config/names.hpp"
#include "learning/scoring/predictions.hpp"

namespace troupe::internal {
namespace {

int predict_files(const result_arguments& arguments) {
  const stream_options options = arguments.reading();
  const saved_model saved(arguments.model);
  report_origin(saved);
  for (const saved_task& task : saved.tasks) {
    if (task.outputs.count == 1 && !task.classes.empty())
      log_info("{} is that of the positive class, \"{}\"", excerpt(task.column("probability")),
               excerpt(task.classes.back()));
  }
  arguments.warn_of_namesakes(prediction_columns(saved));
  report_counts(write_predictions(saved, arguments.paths(), options, *arguments.output_lines()),
                "empty");
  return 0;
}

void declare_predict(command_parser& parser) {
  parser.runs(predict_files).declare_with_output(parser);
}

}  // namespace

command_type predict_command() {
  return {"predict", "Write a model's results for each row", declare_predict};
}

}  // namespace troupe::internal
