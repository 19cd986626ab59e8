#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/data/batch.hpp"
#include "learning/net/losses/head.hpp"

namespace troupe::internal {

struct wired_layer {
  /// Index into the model's list of layers.
  std::size_t listed = 0;
  /// The names that it reads, with the default filled in.
  std::vector<std::string> inputs;
  /// For each of them, the source that it names, or none for a layer.
  std::vector<std::optional<std::size_t>> sources;
};

/// Orders the layers so that each follows its inputs, keeping the listed order where it can.
/// A layer may read a feature and take its name, which then means the layer to those after it.
/// Refuses unknown inputs, cycles, and layers that neither another layer nor a head reads.
std::vector<wired_layer> wire_layers(const model_spec& model, std::span<const head_spec> heads,
                                     std::span<const source> sources);

}  // namespace troupe::internal
