#include <memory>
#include <utility>

#include "config/json_text.hpp"
#include "learning/kernels/caller_settings.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/retrieval/embeddings.hpp"
#include "learning/retrieval/recommender.hpp"
#include "learning/scoring/evaluation.hpp"
#include "learning/store/any_path.hpp"
#include "library/c_api/arguments.hpp"
#include "library/c_api/result_columns.hpp"

struct troupe_model {
  troupe::internal::saved_model saved;
  std::string description;
};

namespace troupe::internal {
namespace {

std::string describe_for_caller(const saved_model& saved) {
  json tasks = json::array();
  for (const saved_task& task : saved.tasks) {
    const auto first = saved.outputs.begin() + task.outputs.first;
    tasks.push_back({{"label", task.label},
                     {"classes", task.classes},
                     {"outputs", std::vector(first, first + task.outputs.count)}});
  }
  const std::vector<std::string> columns = saved.preprocessing->columns();
  return to_text({{"format", columns.empty() ? std::string(saved.preprocessing->name()) : "table"},
                  {"columns", columns},
                  {"outputs", saved.outputs},
                  {"tasks", tasks},
                  {"has_towers", towers_of(*saved.model).has_value()},
                  {"path", saved.path.string()},
                  {"notes", saved.note.empty() ? json::array() : json::array({saved.note})}});
}

/// One call that gives `troupe_results`, whose kept columns are declared already.
class scoring_call {
 public:
  explicit scoring_call(const char* given)
      : options(read_call_options(given)), keep_(read_call_texts(options, "keep")) {
    results->expect(keep_.size(), TROUPE_COLUMN_TEXT);
  }

  stream_options reading(const troupe_rows& rows) {
    return {.keep = keep_,
            .settings = read_call_settings(rows.settings),
            .note = [this](const std::string& line) { notes_.push_back(line); }};
  }

  void warn(std::string line) {
    if (!line.empty())
      warnings_.push_back(std::move(line));
  }

  /// `fate` is what has become of bad rows.
  troupe_results* finish(const prediction_counts& counts, std::string_view fate) {
    warn(counts.describe_skipped(fate));
    json shares = json::object();
    for (const auto& [feature, share] : counts.unknown_keys)
      shares[feature] = share;
    results->report = to_text({{"skipped_rows", counts.skipped_rows},
                               {"unknown_keys", shares},
                               {"notes", notes_},
                               {"warnings", warnings_}});
    results->finish();
    return results.release();
  }

  section options;
  std::unique_ptr<troupe_results> results = std::make_unique<troupe_results>();

 private:
  std::vector<std::string> keep_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

troupe_results* predict_for_caller(const saved_model& saved, const troupe_rows& rows,
                                   scoring_call& call) {
  call.options.finish();
  for (const saved_task& task : saved.tasks) {
    call.results->expect(task.scores_each_class() ? 1 : 0, TROUPE_COLUMN_TEXT);
    call.results->expect(task.outputs.count, TROUPE_COLUMN_FLOAT32);
  }
  return call.finish(
      write_predictions(saved, input_of_call(rows), call.reading(rows), *call.results), "empty");
}

troupe_results* embed_for_caller(const saved_model& saved, const troupe_rows& rows,
                                 scoring_call& call) {
  const vector_output output = find_vector_output(*saved.model, call.options.text("output"));
  call.options.finish();
  call.results->expect(output.width, TROUPE_COLUMN_FLOAT32);
  return call.finish(
      write_embeddings(saved, output, input_of_call(rows), call.reading(rows), *call.results),
      "empty");
}

troupe_results* recommend_for_caller(const saved_model& saved, const troupe_rows& rows,
                                     const troupe_rows& items, const troupe_rows* excluded,
                                     scoring_call& call) {
  const auto count =
      static_cast<std::size_t>(call.options.integer("k", {1, most_recommended}, usual_recommended));
  const std::string excluded_by = call.options.text("exclude_by", "");
  call.options.finish();
  if (!excluded_by.empty() && excluded == nullptr)
    throw bad_input("exclude_by needs the pairs to leave out");
  recommender model(saved);
  const row_input item_rows = input_of_call(items);
  call.warn(model.add_items(item_rows, call.reading(items)).describe_skipped("left out"));
  call.warn(model.describe_shortfall(item_rows.name(), count));
  if (excluded != nullptr)
    model.exclude(input_of_call(*excluded), call.reading(*excluded), excluded_by);
  for (const auto type : {TROUPE_COLUMN_INT64, TROUPE_COLUMN_TEXT, TROUPE_COLUMN_FLOAT32})
    call.results->expect(1, type);
  return call.finish(
      model.write_recommendations(input_of_call(rows), call.reading(rows), count, *call.results),
      "left out");
}

std::string evaluate_for_caller(const saved_model& saved, const troupe_rows& rows, section given) {
  evaluation_options options{.measures_importance = given.boolean("importance", false)};
  for (section& item : given.items("k"))
    options.cutoffs.push_back(static_cast<std::uint32_t>(item.integer({}, {1, most_cutoff})));
  given.finish();
  json notes = json::array();
  const file_evaluation result = evaluate(
      saved, input_of_call(rows), read_call_settings(rows.settings),
      [&notes](const std::string& line) { notes.push_back(line); }, options);
  return fmt::format(R"({{"metrics": {}, "notes": {}}})", to_json(result), to_text(notes));
}

/// Runs `score(saved, rows, call)`.
template <class Score>
troupe_status run_scoring_call(const troupe_model* model, const troupe_rows* rows,
                               const char* options, troupe_results** results, Score score) {
  return guarded([&] {
    required(results, "results");
    const caller_settings_kept settings;
    scoring_call call(options);
    *results = score(required(model, "model")->saved, *required(rows, "rows"), call);
  });
}

}  // namespace
}  // namespace troupe::internal

using namespace troupe::internal;

troupe_status troupe_model_load(const char* path, troupe_model** model) {
  return guarded([&] {
    required(model, "model");
    const caller_settings_kept settings;
    saved_model saved(required(path, "path"));
    std::string description = describe_for_caller(saved);
    *model = new troupe_model{std::move(saved), std::move(description)};
  });
}

const char* troupe_model_description(const troupe_model* model) {
  return model->description.c_str();
}

const void* troupe_model_bytes(const troupe_model* model, size_t* count) {
  *count = model->saved.file.bytes().size();
  return model->saved.file.bytes().data();
}

troupe_status troupe_model_save(const troupe_model* model, const char* path) {
  return guarded(
      [&] { replace_file(required(path, "path"), required(model, "model")->saved.file.bytes()); });
}

troupe_status troupe_model_predict(const troupe_model* model, const troupe_rows* rows,
                                   const char* options, troupe_results** results) {
  return run_scoring_call(model, rows, options, results, predict_for_caller);
}

troupe_status troupe_model_embed(const troupe_model* model, const troupe_rows* rows,
                                 const char* options, troupe_results** results) {
  return run_scoring_call(model, rows, options, results, embed_for_caller);
}

troupe_status troupe_model_recommend(const troupe_model* model, const troupe_rows* rows,
                                     const troupe_rows* items, const troupe_rows* excluded,
                                     const char* options, troupe_results** results) {
  return run_scoring_call(
      model, rows, options, results,
      [&](const saved_model& saved, const troupe_rows& queries, scoring_call& call) {
        return recommend_for_caller(saved, queries, *required(items, "items"), excluded, call);
      });
}

troupe_status troupe_model_evaluate(const troupe_model* model, const troupe_rows* rows,
                                    const char* options, char** result) {
  return guarded([&] {
    required(result, "result");
    const caller_settings_kept settings;
    *result = text_for_caller(evaluate_for_caller(
        required(model, "model")->saved, *required(rows, "rows"), read_call_options(options)));
  });
}

void troupe_model_free(troupe_model* model) {
  delete model;
}
