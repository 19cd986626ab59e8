#pragma once

#include <filesystem>
#include <string_view>

#include "learning/checkpoint/checkpoint.hpp"
#include "learning/net/graph.hpp"

namespace troupe::internal {

/// Streams a checkpoint's values into a safetensors file. Its metadata describes the model alone,
/// so equal models are equal files. `preprocessing` is JSON text.
void write_model(const std::filesystem::path& file, const graph& model,
                 std::string_view preprocessing, const checkpoint& values);

}  // namespace troupe::internal
