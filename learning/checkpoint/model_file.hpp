#pragma once

#include <filesystem>

#include "learning/checkpoint/checkpoint.hpp"
#include "learning/net/graph.hpp"

namespace troupe::internal {

/// Streams a checkpoint's values into a safetensors file. Its metadata describes the model alone,
/// so equal models are equal files.
void write_model(const std::filesystem::path& file, const graph& model, const checkpoint& values);

}  // namespace troupe::internal
