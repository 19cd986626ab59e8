#include "learning/continuing/column_labels.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

std::uint64_t label_of_list(const std::vector<std::uint64_t>& labels) {
  return hash_words(labels, 0);
}

column_runs label_source(const model_side& side, const source& offered) {
  if (offered.parts.empty())
    return {{hash_key(offered.name, 0), element_count(offered.row_shape)}};
  column_runs runs;
  for (const source_part& part : offered.parts) {
    const feature_id id = id_of(offered, part);
    const std::uint64_t form = 2 * std::uint64_t{part.size} + (id.second == source_kind::keys);
    runs.push_back(
        {hash_key(id.first, form), part.size, side.own_features.contains(id) ? &part : nullptr});
  }
  return runs;
}

/// What a layer does, apart from what it reads. The parts of an embedding differ by table alone.
std::string describe_work(const model_side& side, const graph_layer& node) {
  const auto kept = side.kept_layers.find(node.listed_name);
  return fmt::format("{}\n{}\n{}", side.settings.at(node.listed_name),
                     kept != side.kept_layers.end() ? kept->second : "",
                     node.table ? side.kept_tables[*node.table].value_or(
                                      fmt::format("\nonly in {}", fmt::ptr(side.model)))
                                : "");
}

column_runs label_sum(const graph_layer& node, std::span<const column_runs> outputs) {
  std::vector<const column_runs*> kept;
  for (const std::size_t number : node.input_numbers) {
    if (!are_own(outputs[number]))
      kept.push_back(&outputs[number]);
  }
  if (kept.size() == 1)
    return *kept.front();
  const bool by_runs = add_run_by_run(node, outputs);
  column_runs sums = by_runs ? *kept.front() : column_runs{{0, element_count(node.output)}};
  for (std::size_t index = 0; index < sums.size(); ++index) {
    column_runs terms;
    for (const column_runs* input : kept)
      terms.push_back({by_runs ? (*input)[index].label : label_in_order(*input)});
    sums[index].label = label_of_kept(terms);
  }
  return sums;
}

column_runs label_layer(const model_side& side, const graph_layer& node,
                        std::span<const column_runs> outputs) {
  column_runs runs = input_runs(node, outputs);
  const column_use use = node.traits.columns;
  if (use == column_use::arranges && !node.table)
    return runs;
  const std::string work = describe_work(side, node);
  if (use == column_use::arranges || use == column_use::each ||
      use == column_use::normalises_each || use == column_use::normalises_all) {
    for (column_run& run : runs) {
      run.label = hash_key(work, run.label);
      run.count *= node.table ? node.traits.table->dim : 1;
    }
    return runs;
  }
  const std::size_t width = element_count(node.output);
  // A kept bias goes on, though all that the layer reads is new.
  if (are_own(runs) && (node.uses.empty() || !side.kept_layers.contains(node.listed_name)))
    return {{0, width, runs.front().own_feature}};
  if (use == column_use::adds)
    return label_sum(node, outputs);
  return {{hash_key(work, use == column_use::mixes ? label_in_order(runs) : label_of_kept(runs)),
           width}};
}

}  // namespace

std::vector<column_runs> label_columns(const model_side& side) {
  std::vector<column_runs> outputs;
  for (const source& offered : side.model->sources)
    outputs.push_back(label_source(side, offered));
  for (const graph_layer& node : side.model->layers) {
    column_runs own = label_layer(side, node, outputs);
    outputs.push_back(std::move(own));
  }
  return outputs;
}

column_runs input_runs(const graph_layer& node, std::span<const column_runs> outputs) {
  column_runs runs;
  for (const std::size_t number : node.input_numbers)
    runs.insert(runs.end(), outputs[number].begin(), outputs[number].end());
  return runs;
}

bool are_own(const column_runs& runs) {
  return std::ranges::all_of(runs,
                             [](const column_run& run) { return run.own_feature != nullptr; });
}

std::uint64_t label_of_kept(const column_runs& runs) {
  std::vector<std::uint64_t> labels;
  for (const column_run& run : runs) {
    if (run.own_feature == nullptr)
      labels.push_back(run.label);
  }
  std::ranges::sort(labels);
  return label_of_list(labels);
}

std::uint64_t label_in_order(const column_runs& runs) {
  std::vector<std::uint64_t> labels;
  for (const column_run& run : runs)
    labels.push_back(run.label);
  return label_of_list(labels);
}

bool add_run_by_run(const graph_layer& node, std::span<const column_runs> outputs) {
  const auto lie_alike = [](const column_run& one, const column_run& other) {
    return one.count == other.count &&
           (one.own_feature == nullptr) == (other.own_feature == nullptr);
  };
  const column_runs* first = nullptr;
  for (const std::size_t number : node.input_numbers) {
    if (are_own(outputs[number]))
      continue;
    first = first != nullptr ? first : &outputs[number];
    if (!std::ranges::equal(*first, outputs[number], lie_alike))
      return false;
  }
  return true;
}

}  // namespace troupe::internal
