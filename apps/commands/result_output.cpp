#include "apps/commands/result_output.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "actors/runtime/log.hpp"
#include "config/names.hpp"
#include "learning/scoring/result_lines.hpp"

namespace troupe::internal {
namespace {

std::vector<std::string> split_columns(const std::string& list) {
  if (list.empty())
    return {};
  std::vector<std::string> names = absl::StrSplit(list, ',');
  if (std::ranges::count(names, "") > 0)
    throw bad_input("--keep {}: a column has no name; write them as in --keep id,day", list);
  return names;
}

void write_results(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw failure("cannot write to standard output: {}; the predictions there are incomplete",
                  std::strerror(errno));
}

}  // namespace

void result_arguments::declare_with_output(command_parser& parser) {
  declare(parser);
  parser.text("--keep", "COLUMNS", keep,
              "Columns to copy to the output, by name or index from 0, with commas between them");
  parser.choice("--format", std::vector<std::string>(result_formats.begin(), result_formats.end()),
                format,
                fmt::format("With jsonl, kept cells stay exactly as they are ({})", format));
}

stream_options result_arguments::reading() const {
  return {.keep = split_columns(keep),
          .settings = read_data_settings(settings),
          .note = [](const std::string& line) { write_log(log_level::info, line); }};
}

std::unique_ptr<result_lines> result_arguments::output_lines() const {
  return make_result_lines(format, write_results);
}

void result_arguments::warn_of_namesakes(const std::vector<std::string>& columns) const {
  for (const std::string& name : split_columns(keep)) {
    if (format == "csv" && std::ranges::count(columns, name) > 0)
      log_warning("the output has two columns named {}: the kept one comes first", name);
  }
}

void report_origin(const saved_model& saved) {
  if (!saved.note.empty())
    write_log(log_level::info, saved.note);
}

void report_counts(const prediction_counts& counts, std::string_view their_fate) {
  std::vector<std::string> parts;
  for (const auto& [column, share] : counts.unknown_keys)
    parts.push_back(fmt::format("{} {:.3g}%", excerpt(column), 100 * share));
  if (!parts.empty())
    log_info("keys that are unknown to the model: {}", fmt::format("{}", fmt::join(parts, ", ")));
  if (counts.skipped_rows > 0)
    write_log(log_level::warning, counts.describe_skipped(their_fate));
}

}  // namespace troupe::internal
