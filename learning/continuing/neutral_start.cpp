#include "learning/continuing/neutral_start.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "config/names.hpp"
#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {
namespace {

/// From the weakest promise to the strongest.
enum class first_value : std::uint8_t {
  any,
  zero,        ///< In the first step, after which its keys have their first values.
  stays_zero,  ///< Until it gets a gradient.
};

/// What a `column_run` of new features holds as training begins.
struct run_start {
  first_value value = first_value::any;
  /// Layers that must be silenced for that to hold.
  std::vector<std::size_t> needs;
  /// Why it may be anything.
  std::string cause = "it is a number";

  bool is_zero() const { return value != first_value::any && needs.empty(); }
};

run_start joined(std::span<const run_start> terms) {
  run_start all{first_value::stays_zero};
  for (const run_start& term : terms) {
    if (term.value == first_value::any)
      return term;
    all.value = std::min(all.value, term.value);
    all.needs.insert(all.needs.end(), term.needs.begin(), term.needs.end());
  }
  return all;
}

run_start changed_by(const graph_layer& node) {
  return {.cause = fmt::format("the {} layer '{}' does not give zeros for it", node.type,
                               node.listed_name)};
}

class start_planner {
 public:
  start_planner(const model_side& later, std::span<const column_runs> labels,
                std::span<const std::set<std::string>> loaded_keys)
      : side_(later), model_(*later.model), labels_(labels), loaded_keys_(loaded_keys) {
    for (std::size_t number = 0; number < model_.sources.size(); ++number)
      starts_.emplace_back(labels_[number].size());
  }

  neutral_start plan() {
    for (const graph_layer& node : model_.layers) {
      const std::vector<run_start> inputs = node.table ? rows_read_by(node) : inputs_of(node);
      std::vector<bool>& zeros = result_.zero_inputs.emplace_back();
      for (const run_start& input : inputs)
        zeros.push_back(input.is_zero());
      std::vector<run_start> output = output_of(node, inputs);
      output.resize(labels_[starts_.size()].size());
      starts_.push_back(std::move(output));
    }
    return std::move(result_);
  }

 private:
  std::vector<run_start> inputs_of(const graph_layer& node) const {
    std::vector<run_start> inputs;
    for (const std::size_t number : node.input_numbers)
      inputs.insert(inputs.end(), starts_[number].begin(), starts_[number].end());
    return inputs;
  }

  std::vector<run_start> rows_read_by(const graph_layer& node) const {
    const table_spec& table = model_.tables[*node.table];
    std::vector<run_start> rows;
    for (const column_run& run : labels_[node.input_numbers.front()]) {
      run_start& start = rows.emplace_back();
      if (run.own_feature == nullptr)
        continue;
      if (!loaded_keys_[*node.table].contains(key_owner(*run.own_feature)))
        start.value = table.initial_deviation == 0 ? first_value::stays_zero : first_value::zero;
      else if (!run.own_feature->keys_of.empty())
        start.cause = fmt::format("it shares the rows of \"{}\" in the table {}",
                                  excerpt(run.own_feature->keys_of), table.name);
      else
        start.cause = fmt::format(
            "the table {} still has rows for it from an earlier run, which a new name for the "
            "feature would avoid",
            table.name);
    }
    return rows;
  }

  /// It may leave out runs that are not new.
  std::vector<run_start> output_of(const graph_layer& node, std::vector<run_start> inputs) {
    const column_runs runs = input_runs(node, labels_);
    const bool is_new = are_own(runs) && !side_.kept_layers.contains(node.listed_name);
    switch (node.traits.columns) {
      case column_use::arranges:
        return inputs;
      case column_use::each:
      case column_use::normalises_each:
        for (run_start& input : inputs)
          input = through(node, input);
        return inputs;
      case column_use::weighs:
        return {is_new ? run_start{first_value::zero, {layer_number()}} : run_start{}};
      case column_use::adds:
        return sum_of_inputs(node);
      case column_use::averages:
        if (!are_own(runs))
          refuse_new(node, runs, "takes the mean over all its fields");
        [[fallthrough]];
      case column_use::sums:
        if (are_own(labels_[starts_.size()]))
          return {starts_as_declared(node) ? joined(inputs) : changed_by(node)};
        require_zeros(node, runs, inputs);
        return {};
      default:
        if (!is_new)
          refuse_new(node, runs, "gives values that depend on all that it reads");
        return std::vector<run_start>(inputs.size(), changed_by(node));
    }
  }

  /// Normalising would blow small first values up, so those count as anything.
  run_start through(const graph_layer& node, const run_start& input) const {
    const bool keeps = node.traits.columns == column_use::each
                           ? node.traits.keeps_zero
                           : input.value == first_value::stays_zero && starts_as_declared(node);
    return input.value == first_value::any || (keeps && input.is_zero()) ? input : changed_by(node);
  }

  std::vector<run_start> sum_of_inputs(const graph_layer& node) {
    if (are_own(labels_[starts_.size()]))
      return {joined(inputs_of(node))};
    std::vector<run_start> sums;
    for (const std::size_t number : node.input_numbers) {
      if (are_own(labels_[number])) {
        require_zeros(node, labels_[number], starts_[number]);
      } else if (!add_run_by_run(node, labels_)) {
        refuse_new(node, labels_[number], "adds it to other features");
      } else {
        sums.resize(starts_[number].size(), run_start{first_value::stays_zero});
        for (std::size_t index = 0; index < sums.size(); ++index)
          sums[index] = joined(std::vector{sums[index], starts_[number][index]});
      }
    }
    return sums;
  }

  bool starts_as_declared(const graph_layer& node) const {
    for (std::size_t index = 0; index < node.uses.size(); ++index) {
      const initialiser& start = model_.parameters[node.uses[index].parameter].settings.start;
      if (start.spread != 0 || start.centre != node.traits.parameters[index].initial_centre)
        return false;
    }
    return true;
  }

  void require_zeros(const graph_layer& node, const column_runs& runs,
                     std::span<const run_start> starts) {
    for (std::size_t index = 0; index < runs.size(); ++index) {
      if (runs[index].own_feature == nullptr)
        continue;
      if (starts[index].value == first_value::any)
        refuse_new(node, {runs[index]},
                   "has no weights to shut it out, and " + starts[index].cause);
      result_.silenced.insert(starts[index].needs.begin(), starts[index].needs.end());
    }
  }

  /// Does nothing if none of the runs is new.
  static void refuse_new(const graph_layer& node, const column_runs& runs, std::string_view cause) {
    for (const column_run& run : runs) {
      if (run.own_feature != nullptr) {
        throw bad_input(
            "the new feature \"{}\" cannot start with no effect, since the {} layer '{}' {}; let "
            "the feature bypass that layer, or take only the weights with train.init_from",
            excerpt(run.own_feature->feature), node.type, node.listed_name, cause);
      }
    }
  }

  /// Of the layer in hand.
  std::size_t layer_number() const { return starts_.size() - model_.sources.size(); }

  const model_side& side_;
  const graph& model_;
  std::span<const column_runs> labels_;
  std::span<const std::set<std::string>> loaded_keys_;
  /// Laid out as `labels_`, as far as the layer in hand.
  std::vector<std::vector<run_start>> starts_;
  neutral_start result_;
};

}  // namespace

neutral_start plan_neutral_start(const model_side& later, std::span<const column_runs> labels,
                                 std::span<const std::set<std::string>> loaded_keys) {
  return start_planner(later, labels, loaded_keys).plan();
}

}  // namespace troupe::internal
