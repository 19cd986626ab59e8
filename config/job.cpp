#include "config/job.hpp"

#include <utility>

#include "config/json_text.hpp"
#include "config/json_values.hpp"
#include "config/names.hpp"
#include "config/overrides.hpp"

namespace troupe::internal {
namespace {

telemetry_spec read_telemetry(section options) {
  telemetry_spec spec{.enabled = options.boolean("enabled", true)};
  if (options.has("listen"))
    spec.listen = parse_address(options.text("listen"), options.path_of("listen"));
  if (options.has("trace"))
    spec.trace = options.file("trace");
  if (!spec.enabled && !spec.trace.empty())
    throw options.refuse("trace", "a trace needs telemetry.enabled");
  options.finish();
  return spec;
}

job read_job(section options) {
  // It tells an editor where the JSON Schema is.
  options.text("$schema", "");
  options.has("cluster");
  options.has("telemetry");
  for (const auto* key : {"data", "model", "train"})
    options.require(key);
  options.finish();
  return {read_cluster(options.child("cluster")), options.child("data"),
          read_model(options.child("model")), read_train(options.child("train")),
          read_telemetry(options.child("telemetry"))};
}

job job_from_text(std::string_view text, std::string_view source,
                  const std::filesystem::path& folder, const job_overrides& overrides) {
  json_document document(parse_json(text, source, {}), folder);
  if (!document.values.is_object())
    throw mismatch(document.values, source, "an object");
  if (!overrides.cluster_file.empty())
    replace_cluster(document, overrides.cluster_file);
  for (const auto& setting : overrides.settings)
    apply_setting(document, setting);
  return read_job({std::move(document), {}});
}

}  // namespace

job load_job(const std::filesystem::path& file, const job_overrides& overrides) {
  return job_from_text(read_json_text(file, "job file"), file.string(), file.parent_path(),
                       overrides);
}

job parse_job(std::string_view text, const std::filesystem::path& folder,
              const job_overrides& overrides) {
  return job_from_text(text, "job", folder, overrides);
}

section read_data_settings(const std::vector<std::string>& settings) {
  json_document document({{"data", json::object()}}, {});
  for (const auto& setting : settings) {
    if (!setting.starts_with("data.") && !setting.starts_with("data=")) {
      throw bad_input(
          "--set {}: only how the files are written can be set, as in data.header=false",
          excerpt(setting));
    }
    apply_setting(document, setting);
  }
  return section(std::move(document), {}).child("data");
}

}  // namespace troupe::internal
