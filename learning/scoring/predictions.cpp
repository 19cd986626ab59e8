#include "learning/scoring/predictions.hpp"

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/scoring/unknown_keys.hpp"

namespace troupe::internal {
namespace {

void add_results(const saved_model& saved, std::span<const float> results, result_lines& out) {
  for (const saved_task& task : saved.tasks) {
    const std::span<const float> own = results.subspan(task.outputs.first, task.outputs.count);
    if (task.scores_each_class())
      out.add(task.classes[std::max_element(own.begin(), own.end()) - own.begin()]);
    for (const float result : own)
      out.add(result);
  }
}

}  // namespace

std::vector<std::string> prediction_columns(const saved_model& saved) {
  std::vector<std::string> names;
  for (const saved_task& task : saved.tasks) {
    if (task.scores_each_class())
      names.push_back(task.column("class"));
    for (std::size_t output = task.outputs.first; output < task.outputs.end(); ++output)
      names.push_back(saved.outputs[output]);
  }
  return names;
}

std::string prediction_counts::describe_skipped(std::string_view fate) const {
  if (skipped_rows == 0)
    return {};
  return fmt::format("the results of {} are {}", count_of(skipped_rows, "bad row"), fate);
}

prediction_counts write_predictions(const saved_model& saved, const row_input& input,
                                    stream_options options, result_lines& out) {
  const std::size_t kept_count = options.keep.size();
  std::vector<std::string> columns = options.keep;
  std::ranges::copy(prediction_columns(saved), std::back_inserter(columns));
  // The header leaves with the first rows, so a file that cannot be read gives no output at all.
  out.begin(columns);
  options.knows_key = known_keys(saved);
  options.is_prompt = true;
  const auto stream = input.open_reading_ahead(*saved.preprocessing, std::move(options));

  scorer runner(saved);
  unknown_key_counter unknown(*saved.model);
  batch rows{.wanted_features = saved.model->wanted_features};
  std::vector<std::string> kept;
  const std::size_t width = saved.outputs.size();
  for (std::uint64_t done = 0; stream->next(runner.batch_rows(), rows, kept); done += rows.rows) {
    std::span<const float> results;
    if (rows.rows > 0) {
      results = runner.predict(rows, done + 1);
      unknown.add(runner);
    }
    for (std::size_t row = 0; row < rows.rows; ++row) {
      for (std::size_t cell = 0; cell < kept_count; ++cell)
        out.add_kept(kept.at(row * kept_count + cell));
      if (rows.weights[row] != 0) {
        add_results(saved, results.subspan(row * width, width), out);
      } else {
        for (std::size_t cell = kept_count; cell < columns.size(); ++cell)
          out.add_absent();
      }
      out.end_line(done + row);
    }
    out.flush();
  }
  out.flush();
  return {stream->skipped_rows(), unknown.shares()};
}

}  // namespace troupe::internal
