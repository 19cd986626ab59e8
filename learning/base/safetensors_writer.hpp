#pragma once

#include "learning/base/safetensors.hpp"

namespace troupe::internal {

/// Supplies elements [first, first + out.size()) of the tensor with the given index.
using tensor_source = std::function<void(std::size_t tensor, std::size_t first, std::span<float>)>;
using key_source =
    std::function<void(std::size_t tensor, std::size_t first, std::span<std::uint64_t>)>;

/// Writes F32 `tensors` and U64 `key_tensors` as a stream, in bounded memory. Each tensor is asked
/// for from start to end, and is aligned. Equal arguments give equal files.
void write_safetensors(file_writer& out, std::span<const tensor_header> tensors,
                       std::map<std::string, std::string> metadata, const tensor_source& values,
                       std::span<const tensor_header> key_tensors = {},
                       const key_source& keys = {});

/// As above, to a new file, which it syncs.
void write_safetensors(const std::filesystem::path& file, std::span<const tensor_header> tensors,
                       const std::map<std::string, std::string>& metadata,
                       const tensor_source& values, std::span<const tensor_header> key_tensors = {},
                       const key_source& keys = {});

}  // namespace troupe::internal
