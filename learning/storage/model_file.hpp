#pragma once

#include <filesystem>
#include <string_view>

#include "learning/base/safetensors.hpp"
#include "learning/data/preprocessor.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/storage/checkpoint.hpp"

namespace troupe::internal {

/// That of the files written now. Format 1 has no checksum.
inline constexpr const char* model_format = "2";

/// Streams a checkpoint's values into a safetensors file. Its metadata describes the model alone,
/// so equal models are equal files. `preprocessing` is JSON text.
void write_model(file_writer& file, const graph& model, std::string_view preprocessing,
                 const checkpoint& values);

/// As above, to a new file, which it syncs.
void write_model(const std::filesystem::path& file, const graph& model,
                 std::string_view preprocessing, const checkpoint& values);

/// The text that `write_model` was given. Empty for weights that Troupe did not write.
std::string preprocessing_of(const safetensors_file& file);

/// These read the two texts that describe a stored model. Refusals name `place`.
std::shared_ptr<const preprocessor> read_preprocessing(std::string_view place,
                                                       std::string_view text);
graph read_graph(std::string_view place, std::string_view text, const preprocessor& preprocessing);

}  // namespace troupe::internal
