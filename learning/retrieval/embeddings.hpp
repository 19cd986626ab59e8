#pragma once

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
                                   const row_input& input, stream_options options,
                                   result_lines& out);

}  // namespace troupe::internal
