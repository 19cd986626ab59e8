#pragma once

#include "learning/net/starting_values.hpp"

namespace troupe::internal {

inline std::vector<named_weights> opened_weights(const std::vector<std::filesystem::path>& files) {
  std::vector<named_weights> opened;
  opened.reserve(files.size());
  for (const std::filesystem::path& file : files)
    opened.push_back({file, safetensors_file(file)});
  return opened;
}

}  // namespace troupe::internal
