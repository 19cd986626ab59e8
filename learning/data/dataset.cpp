#include "learning/data/dataset.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "learning/data/formats.hpp"

namespace troupe::internal {
namespace {

const data_format& read_format(section& options, std::optional<std::string> fallback = {}) {
  std::array<std::string_view, data_formats.size()> names;
  std::ranges::transform(data_formats, names.begin(), &data_format::name);
  const std::string name = options.choice("format", names, std::move(fallback));
  return *std::ranges::find(data_formats, name, &data_format::name);
}

}  // namespace

double dataset::weight(std::span<const row_location> rows) const {
  return static_cast<double>(rows.size());
}

std::uint64_t dataset::rows() const {
  return std::accumulate(block_rows().begin(), block_rows().end(), std::uint64_t{0});
}

job_data open_data(section options, const data_request& request) {
  const data_format& format = read_format(options);
  return format.open(options, lineage(request, format.name));
}

std::string preprocessor::to_json() const {
  return fmt::format("{{{}{}{}}}", json_members(),
                     rules_ == reading_rules::verbatim ? "" : R"(,"rules":2)",
                     split_seed_ ? fmt::format(R"(,"split_seed":{})", *split_seed_) : "");
}

std::string preprocessor::to_run_json() const {
  std::string text = to_json();
  if (history_)
    text.insert(text.size() - 1, fmt::format(R"(,"history":{})", history_to_json(*history_)));
  return text;
}

std::shared_ptr<const preprocessor> load_preprocessor(std::string_view json) {
  section saved = section::parse(json, std::string(preprocessing_key));
  const auto rules = static_cast<reading_rules>(saved.integer("rules", {1, 2}, 1));
  std::optional<std::uint64_t> split_seed;
  if (saved.has("split_seed"))
    split_seed = saved.integer("split_seed", {.least = 0});
  std::optional<row_history> history;
  if (saved.has("history"))
    history = history_from_saved(saved, "history");
  // Models of `idx` data do not say so.
  std::shared_ptr<preprocessor> loaded = read_format(saved, "idx").load(saved, rules);
  loaded->remember(split_seed, std::move(history));
  return loaded;
}

bool is_of_format_1(std::string_view preprocessing) {
  return !preprocessing.empty() &&
         !section::parse(preprocessing, std::string(preprocessing_key)).has("history");
}

}  // namespace troupe::internal
