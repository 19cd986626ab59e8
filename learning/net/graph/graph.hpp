#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/job.hpp"
#include "learning/base/phase.hpp"
#include "learning/base/ranges.hpp"
#include "learning/base/shape.hpp"
#include "learning/data/batch.hpp"
#include "learning/layers/layer.hpp"
#include "learning/net/graph/parameter_settings.hpp"
#include "learning/net/losses/head.hpp"
#include "learning/tables/table_spec.hpp"

namespace troupe::internal {

class preprocessor;

/// A trainable tensor, named and laid out as PyTorch would.
struct parameter {
  /// Such as `fc1.weight`.
  std::string name;
  shape dimensions;
  /// Index into `graph::layers`.
  std::size_t layer = 0;
  parameter_settings settings;
  /// As in `layer_parameter`.
  std::optional<float> averaging;
};

inline void initial_values(const parameter& tensor, std::uint64_t seed, std::size_t first,
                           std::span<float> out) {
  initial_values(tensor.settings.start, seed, tensor.name, first, out);
}

/// The parameter behind a tensor that a layer declares: its own, or one that it shares.
struct parameter_use {
  /// Index into `graph::parameters`.
  std::size_t parameter = 0;
  bool transposed = false;
};

struct graph_layer {
  std::string name;
  std::string type;
  /// The layers and sources that it reads.
  std::vector<std::string> inputs;
  /// The shape of one row of its output.
  shape output;
  /// Those that it owns, as indices into `graph::parameters`, consecutive and ascending.
  std::vector<std::size_t> parameters;
  /// `inputs` as numbers, which count the graph's sources and then its layers.
  std::vector<std::size_t> input_numbers;
  /// Makes an instance for one worker.
  std::function<std::unique_ptr<layer>()> make;
  /// Index into `graph::tables`, if it reads one. The keys are those of its first input.
  std::optional<std::size_t> table;
  /// One for each tensor that it declares.
  std::vector<parameter_use> uses;
  layer_traits traits;
  /// By phase. Outside them it passes its input through.
  std::array<bool, phase_words.size()> phases{true, true, true};
  /// Its object in the job, of which `partition` and `mesh` are still to be read. They say where it
  /// runs, so they are no part of `graph::canonical`.
  section options;
  /// Whether it can give some of its features from whole rows, with the matching part of each
  /// tensor.
  bool divides_features = false;
  /// For such a layer, or an elementwise one: makes an instance that gives only this many features.
  std::function<std::unique_ptr<layer>(std::size_t)> make_part;
  /// The job's layer that it stands for. An embedding of features with several dims becomes one
  /// layer for each run of fields that share a table, and a last one, of its name, that joins them.
  std::string listed_name;

  bool runs_in(phase set) const { return phases.at(static_cast<std::size_t>(set)); }
};

/// Where a batch holds one of a graph's sources.
struct source_place {
  /// Among the data's sources.
  std::uint32_t index = 0;
  /// Set if it is only these fields of a source of keys, which it numbers from 0.
  std::optional<range> fields;
};

/// A checked model: layers in an order that can run, and their shapes. It holds no tensor, and
/// building it starts no thread.
struct graph {
  /// The data's sources, but of its features only those that a layer reads, and then any runs of
  /// fields. Those before the features have the numbers that they have in a batch.
  std::vector<source> sources;
  /// One for each of `sources`.
  std::vector<source_place> places;
  /// What `batch::wanted_features` must be.
  std::vector<std::uint32_t> wanted_features;
  /// Each reads only sources and earlier layers.
  std::vector<graph_layer> layers;
  /// In the order of their layers.
  std::vector<parameter> parameters;
  /// In the order of their first readers.
  std::vector<table_spec> tables;
  /// At least one.
  std::vector<model_head> heads;
  /// `{"layers": [...], "loss": ...}` with all defaults filled in: a valid `model` section.
  /// Several heads stand under `tasks`, in place of `loss`.
  std::string canonical;
};

/// Refuses unknown types, options and inputs, cycles, unused layers and mismatched shapes.
graph build_graph(const model_spec& model, const std::vector<source>& sources,
                  std::span<const layer_type> types = layer_types());

/// The same with a head for each of the data's labels, as `model.tasks` describes them.
graph build_graph(const model_spec& model, const preprocessor& data);

/// With these heads in place of the one that `model` declares.
graph build_graph(const model_spec& model, std::span<const head_spec> heads,
                  const std::vector<source>& sources, std::span<const layer_type> types);

/// Refuses several heads, for `subject`, such as an algorithm, which takes only one.
void require_one_head(const graph& model, std::string_view subject);

/// The layers that read one of the graph's tables, ascending. There is at least one.
std::vector<std::size_t> readers_of(const graph& model, std::size_t table);

}  // namespace troupe::internal
