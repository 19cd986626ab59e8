#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/base/phase.hpp"
#include "learning/base/shape.hpp"
#include "learning/data/batch.hpp"
#include "learning/layers/layer.hpp"
#include "learning/net/graph/parameter_settings.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {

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

/// A sparse table, as its layer declares it.
struct table_spec {
  /// Its layer's name.
  std::string name;
  /// Indices into `graph::layers`, and into `graph::sources` for its keys.
  std::size_t layer = 0;
  std::size_t source = 0;
  /// How many values a row has.
  std::uint32_t dim = 1;
  /// First values are normal with this deviation, or 0.
  float initial_deviation = 0;
  /// Its layer's object, of which `optimizer`, `admit` and `evict` are still to be read. They say
  /// how it is trained, so they are no part of `graph::canonical`.
  section options;
};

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
  /// Index into `graph::tables`, if it has one.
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

  bool runs_in(phase set) const { return phases.at(static_cast<std::size_t>(set)); }
};

/// A checked model: layers in an order that can run, and their shapes. It holds no tensor, and
/// building it starts no thread.
struct graph {
  std::vector<source> sources;
  /// Each reads only sources and earlier layers. The last feeds the loss.
  std::vector<graph_layer> layers;
  /// In the order of their layers.
  std::vector<parameter> parameters;
  /// How many classes the loss tells apart, or 0 if it predicts a number.
  std::int64_t classes = 0;
  /// `{"layers": [...], "loss": ...}` with all defaults filled in: a valid `model` section.
  std::string canonical;
  std::shared_ptr<const loss_function> loss;
  /// In the order of their layers.
  std::vector<table_spec> tables;
};

/// Refuses unknown types, options and inputs, cycles, unused layers and mismatched shapes.
graph build_graph(const model_spec& model, std::vector<source> sources,
                  std::span<const layer_type> types = layer_types());

}  // namespace troupe::internal
