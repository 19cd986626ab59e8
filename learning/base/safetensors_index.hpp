#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "learning/base/safetensors.hpp"

namespace troupe::internal {

/// The format's own library refuses longer headers too.
constexpr std::size_t safetensors_header_limit_bytes = 100'000'000;

/// How a tensor is stored.
struct tensor_storage {
  /// As the file names it, such as `F32`.
  std::string element_type;
  std::string_view bytes;
};

/// What the header of a safetensors file says.
///
/// A file is a little-endian 64-bit length, a JSON object of that length, and the tensors' bytes.
/// The object maps each name to `dtype`, `shape` and `data_offsets`, and `__metadata__` to texts.
struct safetensors_index {
  /// Sorted by name.
  std::vector<tensor_header> tensors;
  /// One for each tensor, pointing into the file.
  std::vector<tensor_storage> storage;
  std::map<std::string, std::string> metadata;
};

/// Refuses a file that begins as no safetensors file does, and names what it is instead.
void check_safetensors_start(std::string_view start);

/// Checks the whole of `file`: the tensors fill what follows the header, with no gap or overlap,
/// and each is as long as its shape needs. Errors are `bad_input` and do not name the file.
safetensors_index index_safetensors(std::string_view file);

/// Where `digits` stand as the checksum in a header, or `npos`.
std::size_t place_of_checksum(std::string_view header, std::string_view digits);

}  // namespace troupe::internal
