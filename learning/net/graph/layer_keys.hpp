#pragma once

#include <array>
#include <span>

#include "config/part.hpp"
#include "learning/base/phase.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// An element of `model.layers`: the keys that every layer has, and those of each type.
extern const object_option layer_option;

layer_type read_layer_type(section& options, std::span<const layer_type> types);

/// By phase, whether a layer runs in it.
using phase_set = std::array<bool, phase_words.size()>;

/// Reads `phases`, and gives none if it is absent. Refuses it of a layer that could not pass its
/// input through.
std::optional<phase_set> read_phases(section& options, std::span<const layer_input> inputs,
                                     const shape& output);

}  // namespace troupe::internal
