#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// The files that `patterns` stand for, pattern by pattern, each one's sorted bytewise. A part of a
/// path that exists as it is written is no pattern. Adds to the `globs` and `notes` of `data`.
/// Errors begin with `key`.
std::vector<std::filesystem::path> expand_globs(std::span<const std::filesystem::path> patterns,
                                                std::string_view key, const glob_matches& frozen,
                                                job_data& data);

}  // namespace troupe::internal
