#pragma once

// Refusals of inputs' shapes that several layers share. `type` is the layer's.

#include <cstddef>
#include <span>
#include <string_view>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// The shape that all the inputs must have.
const shape& common_shape(const section& options, std::string_view type,
                          std::span<const layer_input> inputs,
                          std::string_view advice = "make them equal");

/// The values in a row of an input that must be flat.
std::size_t flat_width(const section& options, std::string_view type, const layer_input& input);

}  // namespace troupe::internal
