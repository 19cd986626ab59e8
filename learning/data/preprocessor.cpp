#include "learning/data/preprocessor.hpp"

#include <fmt/format.h>

#include "learning/data/formats.hpp"

namespace troupe::internal {

std::vector<std::string> preprocessor::classes() const {
  std::vector<task_label> labels = task_labels();
  return labels.size() == 1 ? std::move(labels.front().classes) : std::vector<std::string>{};
}

std::string preprocessor::to_json() const {
  return fmt::format("{{{}{}{}}}", json_members(),
                     rules_ == reading_rules::verbatim ? "" : R"(,"rules":2)",
                     split_seed_ ? fmt::format(R"(,"split_seed":{})", *split_seed_) : "");
}

std::string preprocessor::to_run_json() const {
  std::string text = to_json();
  if (history_) {
    text.insert(text.size() - 1,
                fmt::format(R"(,"history":{}{})", history_to_json(*history_), history_members()));
  }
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

std::map<std::string, std::string> positive_classes(const preprocessor& data) {
  const std::vector<task_label> labels = data.task_labels();
  std::map<std::string, std::string> by_name;
  for (const task_label& label : labels) {
    if (labels.size() > 1 && label.classes.size() == 2)
      by_name[label.name] = label.classes.back();
  }
  return by_name;
}

bool is_of_format_1(std::string_view preprocessing) {
  return !preprocessing.empty() &&
         !section::parse(preprocessing, std::string(preprocessing_key)).has("history");
}

}  // namespace troupe::internal
