#pragma once

#include <functional>

#include "learning/base/safetensors_writer.hpp"

namespace troupe::internal {

template <class Element>
using tensor_filler = std::function<void(std::size_t tensor, std::span<Element>)>;

/// Writes a safetensors file of F32 `tensors` and U64 `key_tensors`.
inline void write_safetensors(const std::filesystem::path& file,
                              std::span<const tensor_header> tensors,
                              const std::map<std::string, std::string>& metadata,
                              const tensor_filler<float>& fill,
                              std::span<const tensor_header> key_tensors = {},
                              const tensor_filler<std::uint64_t>& fill_keys = {}) {
  file_writer out(file);
  safetensors_writer writer(out, tensors, metadata, key_tensors);
  for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    std::vector<float> values(element_count(tensors[tensor].dimensions));
    fill(tensor, values);
    writer.write(tensor, 0, values);
  }
  for (std::size_t tensor = 0; tensor < key_tensors.size(); ++tensor) {
    std::vector<std::uint64_t> keys(element_count(key_tensors[tensor].dimensions));
    fill_keys(tensor, keys);
    writer.write_keys(tensor, 0, keys);
  }
  writer.finish();
}

}  // namespace troupe::internal
