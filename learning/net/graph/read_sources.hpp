#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "learning/net/graph/graph.hpp"
#include "learning/net/graph/wiring.hpp"

namespace troupe::internal {

/// Gives `model` its sources, places and wanted features, and renumbers the layers' sources to
/// match.
void take_read_sources(std::span<const source> offered, std::span<wired_layer> layers,
                       graph& model);

/// Adds a source that is some of the `parts` of another, and returns its number.
std::size_t add_field_source(std::size_t whole, range parts, graph& model);

/// Such as `[2:5]`.
std::string format_fields(range fields);

}  // namespace troupe::internal
