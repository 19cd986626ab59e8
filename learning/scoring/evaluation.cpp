#include "learning/scoring/evaluation.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "learning/net/metrics/ranking.hpp"
#include "learning/net/rbm_chain.hpp"
#include "learning/scoring/unknown_keys.hpp"

namespace troupe::internal {
namespace {

/// A format whose labels are plain numbers cannot know how many classes the model has.
void require_known_labels(const batch& rows, std::int64_t classes, std::uint64_t first_number) {
  for (std::size_t row = 0; row < rows.rows && classes > 0; ++row) {
    if (rows.weights[row] != 0 && rows.labels[row] >= static_cast<float>(classes)) {
      throw bad_input("row {}: has label {}, but the model's classes are 0 to {}; check the labels",
                      first_number + row, rows.labels[row], classes - 1);
    }
  }
}

/// None unless the loss is an RBM's.
std::optional<gibbs_chain> chain_of(const graph& model) {
  const auto machine = rbm_of(*model.layers.back().make());
  if (!machine || !model.heads.front().loss->is_reconstruction())
    return std::nullopt;
  return gibbs_chain(*machine);
}

loss_totals reconstruct(gibbs_chain& chain, const saved_model& saved, const batch& rows,
                        const net& pass) {
  const std::size_t input = saved.model->layers.back().input_numbers.front();
  return chain.reconstruct(saved.values.back(), {pass.output_of(input), rows.weights});
}

}  // namespace

file_evaluation evaluate(const saved_model& saved, std::vector<std::filesystem::path> files,
                         section settings, note_sink note) {
  const std::string names = files.size() == 1 ? files.front().string() : "the files";
  const prediction_task& task = saved.head().loss->task();
  const auto stream = saved.preprocessing->open(std::move(files), {.labelled = true,
                                                                   .settings = std::move(settings),
                                                                   .note = std::move(note),
                                                                   .reads_labels = task.has_labels,
                                                                   .knows_key = known_keys(saved)});
  scorer runner(saved);
  std::optional<gibbs_chain> chain = chain_of(*saved.model);
  loss_totals totals;
  row_ranking ranking;
  unknown_key_counter unknown(*saved.model);
  batch rows{.wanted_features = saved.model->wanted_features};
  std::vector<std::string> kept;
  std::vector<ranked_row> ranked;
  std::uint64_t done = 0;
  for (; stream->next(runner.batch_rows(), rows, kept); done += rows.rows) {
    require_known_labels(rows, task.classes, done + 1);
    runner.predict(rows, done + 1);
    totals += chain ? reconstruct(*chain, saved, rows, runner.pass()) : runner.pass().loss(1);
    if (!std::isfinite(totals.loss)) {
      throw bad_input(
          "rows {} to {}: the loss is not finite; look for a number there that is far beyond those "
          "of the training data",
          done + 1, done + rows.rows);
    }
    runner.pass().rank_rows(ranked);
    ranking.add(ranked);
    unknown.add(runner);
  }
  if (done == stream->skipped_rows())
    throw bad_input("there are no good rows in {}, so there is nothing to evaluate", names);
  return {done - stream->skipped_rows(),
          metrics_of(saved.model->heads, {totals, ranking.metrics()}), stream->skipped_rows(),
          unknown.shares(), positive_class(saved.classes)};
}

std::string to_json(const file_evaluation& result) {
  using nlohmann::ordered_json;
  ordered_json out{{"rows", result.rows}};
  for (const auto& [name, value] : result.metrics)
    out[name] = value;
  if (!result.positive_class.empty())
    out["positive_class"] = result.positive_class;
  out["skipped_rows"] = result.skipped_rows;
  ordered_json& shares = out["unknown_keys"] = ordered_json::object();
  for (const auto& [name, share] : result.unknown_keys)
    shares[name] = share;
  return out.dump(2, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace troupe::internal
