#include "learning/init/job_draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/json_text.hpp"
#include "config/names.hpp"
#include "config/paths.hpp"
#include "config/plain_text.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/formats.hpp"
#include "learning/data/globs.hpp"
#include "learning/data/scan/input_file.hpp"
#include "learning/init/feature_choice.hpp"
#include "learning/init/file_sample.hpp"
#include "learning/job/train_defaults.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view usual_model = "dcn_v2";
constexpr std::string_view usual_model_of_tasks = "mmoe";

/// The members of a JSON object or list, each on its own line, with comments between them.
class commented_json {
 public:
  void comment(std::string_view text) { lines_.push_back("// " + plain_text(text)); }

  void add(std::string member) {
    if (last_member_ < lines_.size())
      lines_[last_member_] += ',';
    last_member_ = lines_.size();
    lines_.push_back(std::move(member));
  }

  /// Does nothing if the key is there already.
  void add(const std::string& key, std::string_view value, std::string_view reason = {}) {
    if (!keys_.insert(key).second)
      return;
    if (!reason.empty())
      comment(reason);
    add(fmt::format("{}: {}", json_string(key), value));
  }

  /// `depth` counts the objects and lists around it.
  std::string text(std::string_view brackets, std::size_t depth) const {
    const std::string margin = '\n' + std::string(2 * depth, ' ');
    return fmt::format("{0}{1}  {2}{1}{3}", brackets.front(), margin,
                       fmt::join(lines_, margin + "  "), brackets.back());
  }

 private:
  std::vector<std::string> lines_;
  std::size_t last_member_ = SIZE_MAX;
  std::set<std::string> keys_;
};

/// It is absolute, since nobody knows in which folder the job will be saved.
std::string path_json(const std::filesystem::path& path) {
  const std::string text = absolute_path(path).string();
  if (!is_utf8(text) || text.find("${") != std::string::npos)
    throw bad_input("{}: a job cannot name a path that is not UTF-8 or has \"${{\"; rename it",
                    text);
  return json_string(text.substr(0, text.find_last_not_of('/') + 1));
}

void add_given_keys(section given, commented_json& data) {
  const json values = json::parse(given.json_text());
  for (const auto& [key, value] : values.get_ref<const json::object_t&>()) {
    const bool is_path = (key == "validation" || key == "test") && value.is_string();
    if (key != "split")
      data.add(key, is_path ? path_json(given.file(key)) : to_text(value));
  }
}

void add_split(section given, const std::string& order, commented_json& data) {
  const bool holds_out = !given.has("validation");
  if (!holds_out && !given.has("split"))
    return;
  const std::string by = order.empty() ? "" : R"(, "by": )" + order;
  const std::string usual = fmt::format(R"({{"validation": {}{}}})", usual_validation_share, by);
  const section split = given.child("split").with_defaults(holds_out ? usual : "{}");
  data.add("split", given.has("split") ? split.json_text() : usual,
           !holds_out      ? ""
           : order.empty() ? "Rows to validate on, which tell when to stop."
                           : "The rows are sorted by time, so the latest tell when to stop.");
}

/// A JSON object with each label's value, unless that is empty. Empty if all are.
template <class Value>
std::string by_label(std::span<const chosen_label> labels, Value value_of_label) {
  std::vector<std::string> members;
  for (const chosen_label& label : labels) {
    const bool is_index = !label.reference.starts_with('"');
    if (const std::string value = value_of_label(label); !value.empty())
      members.push_back((is_index ? json_string(label.reference) : label.reference) + ": " + value);
  }
  return members.empty() ? "" : fmt::format("{{{}}}", fmt::join(members, ", "));
}

void add_labels(std::span<const chosen_label> labels, commented_json& data, job_draft& draft) {
  std::vector<std::string> references;
  for (const chosen_label& label : labels) {
    const std::string line = fmt::format("{}: {}", excerpt(label.title), label.reason);
    data.comment(line);
    if (label.is_doubtful)
      draft.warnings.push_back(line);
    references.push_back(label.reference);
  }
  const bool is_one = labels.size() == 1;
  data.add("label", is_one ? references.front() : fmt::format("[{}]", fmt::join(references, ", ")));
  const std::string values =
      is_one ? labels.front().values : by_label(labels, [](auto& label) { return label.values; });
  if (!values.empty())
    data.add("label_values", values);
}

void add_features(const feature_choice& choice, commented_json& data, job_draft& draft) {
  for (const chosen_key& each : choice.keys)
    data.add(each.key, each.json, fmt::format("{}: {}", each.key, each.reason));
  commented_json features;
  for (const chosen_column& column : choice.columns) {
    const std::string line = fmt::format("{}: {}", excerpt(column.title), column.reason);
    features.comment(line);
    if (column.is_doubtful)
      draft.warnings.push_back(line);
    for (const chosen_feature& each : column.features)
      features.add(each.json);
  }
  data.add("features", features.text("[]", 2));
}

void excuse_unlabelled_rows(const table_sample& sample, commented_json& data, job_draft& draft) {
  if (sample.unlabelled_rows == 0)
    return;
  const std::string reason = fmt::format("the label is missing in {} of {}", sample.unlabelled_rows,
                                         count_of(sample.rows_read, "row"));
  if (sample.is_whole)
    data.add("max_bad_rows", std::to_string(sample.unlabelled_rows), "max_bad_rows: " + reason);
  draft.warnings.push_back(reason + (sample.is_whole ? ", which are skipped"
                                                     : " that were read; set data.max_bad_rows"));
}

/// The keys of `model` beside `type`, each after a comma.
std::string model_keys_for(const feature_choice& choice) {
  if (choice.labels.size() == 1)
    return fmt::format(R"(, "loss": "{}")", choice.labels.front().loss);
  if (!choice.labels.empty()) {
    return R"(, "tasks": )" + by_label(choice.labels, [](const chosen_label& label) {
             return fmt::format(R"({{"loss": "{}"}})", label.loss);
           });
  }
  std::vector<std::string> query;
  std::vector<std::string> item;
  for (const chosen_column& column : choice.columns) {
    std::vector<std::string>& tower = column.describes_item ? item : query;
    // `recommend --exclude` goes by the query's first id.
    for (const chosen_feature& each : column.features)
      tower.insert(column.is_user ? tower.begin() : tower.end(), each.name);
  }
  return fmt::format(R"(, "query": {}, "item": {})", json_list(query), json_list(item));
}

/// Adds the keys of `data`, and returns those of `model`.
std::string describe_table(const draft_request& request, const recipe_type& recipe,
                           commented_json& data, job_draft& draft) {
  const bool retrieves = !recipe.reads_labels;
  if (retrieves && request.labels.size() != 1)
    throw bad_input("--label: for {}, give the one column that has the item's id", recipe.name);
  if (request.labels.empty())
    throw bad_input("--label: give the column to predict, by its name or its index from 0");
  const reading_keys keys(request.data);
  job_data unused;
  std::vector<std::filesystem::path> files;
  for (const named_path& file : expand_globs({&request.files, 1}, "FILE", {}, unused))
    files.push_back(file.path);
  const table_sample sample = sample_files(files, request.labels, keys);
  const feature_choice choice = choose_features(sample, keys, request.terms, retrieves);
  draft.is_quick_to_check = sample.is_whole;
  if (!sample.has_header)
    data.add("header", "false");
  add_split(request.data, choice.order, data);
  if (!retrieves) {
    add_labels(choice.labels, data, draft);
    if (request.terms.loss.empty())
      excuse_unlabelled_rows(sample, data, draft);
  }
  add_features(choice, data, draft);
  return model_keys_for(choice) +
         (choice.dim && request.model.empty() ? fmt::format(R"(, "dim": {})", *choice.dim) : "");
}

bool is_table(const draft_request& request, const std::string& path) {
  section data = request.data.with_defaults(fmt::format(R"({{"train": {}}})", path));
  return !read_job_format(data).stored_name.empty();
}

}  // namespace

job_draft draft_job(const draft_request& request) {
  const std::string type = json_string(!request.model.empty()      ? request.model
                                       : request.labels.size() > 1 ? usual_model_of_tasks
                                                                   : usual_model);
  section model = section::parse(fmt::format(R"({{"type": {}}})", type), "model");
  const recipe_type recipe = choose_recipe(model);
  const std::string path = path_json(request.files);
  job_draft draft;
  commented_json data;
  data.add("train", path);
  add_given_keys(request.data, data);
  std::string model_keys;
  // In other formats, each row says which of its parts is the label.
  if (is_table(request, path)) {
    model_keys = describe_table(request, recipe, data, draft);
  } else {
    add_split(request.data, {}, data);
    const input_file only(request.files);
    draft.is_quick_to_check = only.is_readable && only.bytes <= most_read_bytes;
  }
  commented_json job;
  job.add("data", data.text("{}", 1));
  job.add("model", fmt::format(R"({{"type": {}{}}})", type, model_keys),
          "troupe check prints the layers of this model, and the other keys of train.");
  job.add("train", R"({"early_stopping": {"metric": "loss"}})");
  draft.text = job.text("{}", 0) + '\n';
  return draft;
}

}  // namespace troupe::internal
