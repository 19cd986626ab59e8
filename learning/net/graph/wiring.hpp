#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/data/batch.hpp"

namespace troupe::internal {

struct wired_layer {
  /// Index into the model's list of layers.
  std::size_t listed = 0;
  /// The names that it reads, with the default filled in.
  std::vector<std::string> inputs;
};

/// Orders the layers so that each follows its inputs, keeping the listed order where it can. The
/// last is the only one that no other reads. Refuses unknown inputs, cycles and unused layers.
std::vector<wired_layer> wire_layers(const model_spec& model, std::span<const source> sources);

}  // namespace troupe::internal
