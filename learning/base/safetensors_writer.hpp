#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "learning/base/safetensors.hpp"

namespace troupe::internal {

/// Writes a safetensors file whose elements may come in any order, and from several threads at
/// once. Tensors are aligned, and equal arguments give equal files. Errors are `failure`.
class safetensors_writer {
 public:
  /// Writes the header, for F32 `tensors` and U64 `key_tensors`. `out` must be empty.
  safetensors_writer(file_writer& out, std::span<const tensor_header> tensors,
                     std::map<std::string, std::string> metadata,
                     std::span<const tensor_header> key_tensors = {});

  /// These write the elements from `first` on, of the tensor with that index. Each comes once.
  void write(std::size_t tensor, std::size_t first, std::span<const float> values);
  void write_keys(std::size_t tensor, std::size_t first, std::span<const std::uint64_t> keys);

  /// Fails unless every element has come. Fills in the checksum, if the metadata has its key.
  void finish();

 private:
  void write_bytes(range tensor, std::size_t offset, std::span<const std::byte> bytes);

  file_writer& out_;
  /// The length and the JSON that begin the file.
  std::string header_;
  /// Each tensor's bytes, counted from the end of the header.
  std::vector<range> tensors_;
  std::vector<range> key_tensors_;
  std::atomic<std::size_t> missing_bytes_ = 0;
};

}  // namespace troupe::internal
