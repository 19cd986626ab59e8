#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learning/base/file_io.hpp"
#include "learning/base/ranges.hpp"
#include "learning/base/shape.hpp"

namespace troupe::internal {

struct tensor_header {
  std::string name;
  shape dimensions;
};

/// If the metadata has this key, the writer fills in its value and the reader checks it. It is the
/// checksum of the whole file, with zeros in place of its own digits.
inline constexpr const char* checksum_key = "troupe.checksum";

/// A checked safetensors file. Errors are `bad_input` and name the file. It maps a private copy, so
/// nothing that happens to the file afterwards reaches it. Copies of this object share the mapping,
/// and any number of threads may read at once.
class safetensors_file {
 public:
  explicit safetensors_file(const std::filesystem::path& file);

  /// Takes a mapping that nobody can change. Errors call it `file`.
  safetensors_file(const std::filesystem::path& file, const mapped_file& mapping);

  /// The whole file.
  std::span<const std::byte> bytes() const;

  /// Sorted by name, whatever their element type.
  const std::vector<tensor_header>& tensors() const;
  const std::map<std::string, std::string>& metadata() const;

  /// The tensor with this name, or null.
  const tensor_header* find(const std::string& name) const;

  /// Reads elements [first, first + out.size()) of an F32, F64, F16 or BF16 tensor.
  void read(const std::string& name, std::size_t first, std::span<float> out) const;

  /// The elements of a U64 or an F32 tensor where they are mapped, valid while a copy of this file
  /// lives. Another type is refused, and so is a tensor that its writer did not align.
  std::span<const std::uint64_t> keys_in_place(const std::string& name) const;
  std::span<const float> floats_in_place(const std::string& name) const;

  /// Takes elements that were read out of resident memory. They stay readable.
  void release(const std::string& name, range elements) const;

 private:
  struct contents;
  std::shared_ptr<const contents> contents_;
};

}  // namespace troupe::internal
