#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "learning/data/text/text_format.hpp"

namespace troupe::internal {

/// Reads the last keys of `options.settings`, and finishes it.
std::unique_ptr<row_stream> make_text_stream(std::unique_ptr<const text_format> format,
                                             std::vector<std::filesystem::path> files,
                                             stream_options options);

}  // namespace troupe::internal
