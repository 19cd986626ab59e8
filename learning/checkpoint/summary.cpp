#include "learning/checkpoint/summary.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "learning/checkpoint/run_folder.hpp"

namespace troupe::internal {

std::string to_json(const run_summary& summary) {
  nlohmann::ordered_json out = {{"status", summary.status},
                                {"steps", summary.steps},
                                {"samples", summary.samples},
                                {"train_seconds", summary.train_seconds},
                                {"samples_per_second", summary.samples_per_second()},
                                {"recoveries", summary.recoveries}};
  if (summary.test)
    out["test"] = {{"rows", summary.test->rows},
                   {"loss", summary.test->loss},
                   {"accuracy", summary.test->accuracy}};
  if (!summary.error.empty())
    out["error"] = summary.error;
  // An error may quote a path, which need not be UTF-8.
  return out.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::optional<run_summary> read_summary(const std::filesystem::path& run) {
  try {
    const auto in = nlohmann::json::parse(std::ifstream(run / run_files::summary));
    run_summary summary{in.at("status"), in.at("steps"), in.at("samples"), in.at("train_seconds"),
                        in.at("recoveries")};
    if (const auto test = in.find("test"); test != in.end())
      summary.test = test_result{test->at("rows"), test->at("loss"), test->at("accuracy")};
    summary.error = in.value("error", "");
    return summary;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace troupe::internal
