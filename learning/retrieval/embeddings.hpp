#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/retrieval/vector_output.hpp"
#include "learning/scoring/predictions.hpp"

namespace troupe::internal {

/// The names of the columns that follow the kept ones.
std::vector<std::string> embedding_columns(const vector_output& output);

/// As `write_predictions`, with each row's vector for its results.
prediction_counts write_embeddings(const saved_model& saved, const vector_output& output,
                                   std::vector<std::filesystem::path> files, stream_options options,
                                   const std::function<void(std::string_view)>& write,
                                   std::string_view format = "csv");

}  // namespace troupe::internal
