#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "actors/runtime/log.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "config/names.hpp"
#include "learning/scoring/predictions.hpp"
#include "learning/scoring/result_lines.hpp"

namespace troupe::internal {
namespace {

struct predict_arguments {
  scoring_arguments scoring;
  std::string keep;
  std::string format = "csv";
};

std::vector<std::string> split_columns(const std::string& list) {
  std::vector<std::string> names;
  for (std::size_t first = 0; !list.empty() && first <= list.size();) {
    const std::size_t end = std::min(list.find(',', first), list.size());
    if (end == first)
      throw bad_input("--keep {}: a column has no name; write them as in --keep id,day", list);
    names.push_back(list.substr(first, end - first));
    first = end + 1;
  }
  return names;
}

void write_out(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw failure("cannot write to standard output: {}; the predictions there are incomplete",
                  std::strerror(errno));
}

void report_unknown_keys(const named_metrics& shares) {
  std::vector<std::string> parts;
  for (const auto& [column, share] : shares)
    parts.push_back(fmt::format("{} {:.3g}%", excerpt(column), 100 * share));
  if (!parts.empty())
    log_info("keys that are unknown to the model: {}", fmt::format("{}", fmt::join(parts, ", ")));
}

int predict_files(const predict_arguments& arguments) {
  const scoring_arguments& scoring = arguments.scoring;
  const stream_options options{
      .keep = split_columns(arguments.keep),
      .settings = read_data_settings(scoring.settings),
      .note = [](const std::string& line) { write_log(log_level::info, line); }};
  const saved_model saved(scoring.model);
  if (!saved.note.empty())
    write_log(log_level::info, saved.note);
  for (const saved_task& task : saved.tasks) {
    if (task.outputs.count == 1 && !task.classes.empty())
      log_info("{} is that of the positive class, \"{}\"", excerpt(task.column("probability")),
               excerpt(task.classes.back()));
  }
  for (const std::string& name : prediction_columns(saved)) {
    if (arguments.format == "csv" && std::ranges::count(options.keep, name) > 0)
      log_warning("the output has two columns named {}: the kept one comes first", name);
  }
  const auto [skipped, unknown_keys] =
      write_predictions(saved, scoring.paths(), options, write_out, arguments.format);
  report_unknown_keys(unknown_keys);
  if (skipped > 0)
    log_warning("the results of {} bad row{} are empty", skipped, skipped == 1 ? "" : "s");
  return 0;
}

void declare_predict(command_parser& parser) {
  predict_arguments& arguments = parser.runs(predict_files);
  arguments.scoring.declare(parser);
  parser.text("--keep", "COLUMNS", arguments.keep,
              "Columns to copy to the output, by name or index from 0, with commas between them");
  parser.choice(
      "--format", std::vector<std::string>(result_formats.begin(), result_formats.end()),
      arguments.format,
      fmt::format("With jsonl, kept cells stay exactly as they are ({})", arguments.format));
}

}  // namespace

command_type predict_command() {
  return {"predict", "Write a model's results for each row", declare_predict};
}

}  // namespace troupe::internal
