#include "learning/storage/summary.hpp"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "learning/net/metrics/metrics_json.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {
namespace {

using nlohmann::ordered_json;

void write_set(ordered_json& summary, const char* key, const std::optional<set_result>& set) {
  if (!set)
    return;
  summary[key]["rows"] = set->rows;
  put_metrics(set->metrics, summary[key]);
}

std::optional<set_result> read_set(const ordered_json& summary, const char* key) {
  if (!summary.contains(key))
    return std::nullopt;
  set_result set{summary[key].at("rows"), metrics_in(summary[key])};
  std::erase_if(set.metrics, [](const auto& metric) { return metric.first == "rows"; });
  return set;
}

}  // namespace

std::string to_json(const run_summary& summary) {
  ordered_json out = {{"status", summary.status},
                      {"steps", summary.steps},
                      {"samples", summary.samples},
                      {"train_seconds", summary.train_seconds},
                      {"samples_per_second", summary.samples_per_second()},
                      {"recoveries", summary.recoveries},
                      {"skipped_rows", summary.skipped_rows}};
  if (summary.best_step) {
    out["best_step"] = *summary.best_step;
    out["stopped_early"] = summary.stopped_early;
  }
  if (!summary.positive_class.empty())
    out["positive_class"] = summary.positive_class;
  if (!summary.positive_classes.empty())
    out["positive_classes"] = summary.positive_classes;
  if (!summary.table_rows.empty())
    out["table_rows"] = summary.table_rows;
  write_set(out, "validation", summary.validation);
  write_set(out, "test", summary.test);
  if (!summary.error.empty())
    out["error"] = summary.error;
  // An error may quote a path, which need not be UTF-8.
  return out.dump(2, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

std::string read_summary_text(const run_place& run) {
  if (!run.is_folder())
    return read_run_state(run).summary;
  std::ostringstream text;
  text << std::ifstream(run.path() / run_files::summary).rdbuf();
  return text.str();
}

std::optional<run_summary> read_summary(const run_place& run) {
  try {
    const auto in = ordered_json::parse(read_summary_text(run));
    return run_summary{in.at("status"),
                       in.at("steps"),
                       in.at("samples"),
                       in.at("train_seconds"),
                       in.at("recoveries"),
                       in.value("skipped_rows", std::uint64_t{0}),
                       in.value("table_rows", std::map<std::string, std::uint64_t>{}),
                       read_set(in, "validation"),
                       read_set(in, "test"),
                       in.value("error", ""),
                       in.contains("best_step")
                           ? std::optional{in["best_step"].get<std::uint64_t>()}
                           : std::nullopt,
                       in.value("stopped_early", false),
                       in.value("positive_class", ""),
                       in.value("positive_classes", std::map<std::string, std::string>{})};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace troupe::internal
