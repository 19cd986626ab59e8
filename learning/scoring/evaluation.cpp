#include "learning/scoring/evaluation.hpp"

#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "learning/net/losses/cutoff_check.hpp"
#include "learning/net/losses/item_counts.hpp"
#include "learning/net/metrics/metrics_json.hpp"
#include "learning/scoring/metric_meter.hpp"
#include "learning/scoring/row_sample.hpp"
#include "learning/scoring/unknown_keys.hpp"

namespace troupe::internal {
namespace {

/// How many rows have the item of the row before. None unless the model has towers.
std::uint64_t count_repeated_items(const saved_model& saved, const batch& rows) {
  const std::optional<key_field> id = saved.head().loss->item_id();
  std::uint64_t count = 0;
  for (std::size_t row = 1; id && row < rows.rows; ++row)
    count += item_of_row(rows, *id, row) == item_of_row(rows, *id, row - 1) ? 1 : 0;
  return count;
}

}  // namespace

file_evaluation evaluate(const saved_model& saved, const row_input& input, section settings,
                         const note_sink& note, const evaluation_options& options) {
  const prediction_task& task = saved.head().loss->task();
  const auto stream =
      input.open_reading_ahead(*saved.preprocessing, {.labelled = true,
                                                      .settings = std::move(settings),
                                                      .note = note,
                                                      .reads_labels = task.has_labels,
                                                      .knows_key = known_keys(saved)});
  file_evaluation result = evaluate(saved, *stream, input.name(), options);
  if (result.is_sorted_by_item && note) {
    note(
        "the rows are sorted by item, so each is ranked against few others and the loss is too "
        "low; shuffle them");
  }
  return result;
}

file_evaluation evaluate(const saved_model& saved, row_stream& stream, std::string_view name,
                         const evaluation_options& options) {
  if (options.measures_importance)
    require_named_features(saved);
  metric_meter meter(saved);
  unknown_key_counter unknown(*saved.model);
  row_sample sample;
  batch rows{.wanted_features = saved.model->wanted_features};
  std::vector<std::string> kept;
  std::uint64_t done = 0;
  std::uint64_t repeated_items = 0;
  for (; stream.next(meter.runner().batch_rows(), rows, kept); done += rows.rows) {
    if (!options.cutoffs.empty())
      require_use_for_cutoffs(saved.model->heads, rows.groups.size() == rows.rows, "-k");
    meter.add(rows, done + 1);
    unknown.add(meter.runner());
    repeated_items += count_repeated_items(saved, rows);
    if (options.measures_importance)
      sample.add(rows);
  }
  if (done == stream.skipped_rows())
    throw bad_input("there are no good rows in {}, so there is nothing to evaluate", name);
  const std::vector<std::uint32_t> cutoffs = settle_cutoffs(options.cutoffs);
  file_evaluation result{done - stream.skipped_rows(),  meter.metrics(cutoffs),
                         stream.skipped_rows(),         unknown.shares(),
                         positive_class(saved.classes), positive_classes(*saved.preprocessing)};
  result.is_sorted_by_item = 2 * repeated_items > done;
  if (options.measures_importance) {
    result.importance = measure_importance(saved, sample.rows(), cutoffs);
    result.importance_rows = sample.rows().rows;
  }
  return result;
}

std::string to_json(const file_evaluation& result) {
  using nlohmann::ordered_json;
  ordered_json out{{"rows", result.rows}};
  put_metrics(result.metrics, out);
  if (!result.positive_class.empty())
    out["positive_class"] = result.positive_class;
  if (!result.positive_classes.empty())
    out["positive_classes"] = result.positive_classes;
  out["skipped_rows"] = result.skipped_rows;
  ordered_json& shares = out["unknown_keys"] = ordered_json::object();
  for (const auto& [name, share] : result.unknown_keys)
    shares[name] = share;
  if (!result.importance.empty())
    out["importance_rows"] = result.importance_rows;
  for (const auto& [feature, costs] : result.importance)
    put_metrics(costs, out["importance"][feature] = ordered_json::object());
  return out.dump(2, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace troupe::internal
