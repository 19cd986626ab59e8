#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "learning/base/random.hpp"

namespace troupe::internal {

/// The content of an IDX file of unsigned bytes.
inline std::string idx_content(const std::vector<std::uint32_t>& dimensions,
                               std::string_view elements) {
  std::string content{0, 0, 8, static_cast<char>(dimensions.size())};
  for (const std::uint32_t dimension : dimensions) {
    for (const unsigned shift : {24U, 16U, 8U, 0U})
      content.push_back(static_cast<char>(dimension >> shift));
  }
  return content.append(elements);
}

struct idx_pair {
  std::filesystem::path images;
  std::filesystem::path labels;

  /// The value for a job's `data.train` or `data.test`.
  std::string json() const {
    return fmt::format(R"({{"images": "{}", "labels": "{}"}})", images.string(), labels.string());
  }
};

/// Writes `<prefix>-images.idx` and `<prefix>-labels.idx` of a task that a small model learns:
/// each class has a pattern of dark and bright pixels, and a row is its class's pattern plus
/// noise. The seed picks labels and noise but not patterns, so another seed makes a test set.
inline idx_pair write_idx_pair(const std::filesystem::path& folder, const std::string& prefix,
                               std::uint32_t rows, std::uint32_t height, std::uint32_t width,
                               std::uint32_t classes, std::uint64_t seed) {
  const random_stream patterns(0, "patterns");
  const random_stream choices(seed, "labels");
  const random_stream noise(seed, "noise");
  const std::uint64_t pixels = std::uint64_t{height} * width;
  std::string images;
  std::string labels;
  for (std::uint64_t row = 0; row < rows; ++row) {
    const std::uint64_t label = choices.below(row, classes);
    labels.push_back(static_cast<char>(label));
    for (std::uint64_t pixel = 0; pixel < pixels; ++pixel) {
      images.push_back(static_cast<char>(128 * patterns.below(label * pixels + pixel, 2) +
                                         noise.below(row * pixels + pixel, 128)));
    }
  }
  idx_pair pair{folder / (prefix + "-images.idx"), folder / (prefix + "-labels.idx")};
  std::ofstream(pair.images, std::ios::binary) << idx_content({rows, height, width}, images);
  std::ofstream(pair.labels, std::ios::binary) << idx_content({rows}, labels);
  return pair;
}

}  // namespace troupe::internal
