#include "learning/retrieval/embeddings.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "learning/retrieval/vector_stream.hpp"

namespace troupe::internal {

std::vector<std::string> embedding_columns(const vector_output& output) {
  std::vector<std::string> names;
  names.reserve(output.width);
  for (std::size_t index = 0; index < output.width; ++index)
    names.push_back(fmt::format("{}_{}", output.name, index));
  return names;
}

prediction_counts write_embeddings(const saved_model& saved, const vector_output& output,
                                   const row_input& input, stream_options options,
                                   result_lines& out) {
  std::vector<std::string> columns = options.keep;
  std::ranges::copy(embedding_columns(output), std::back_inserter(columns));
  out.begin(columns);
  options.is_prompt = true;
  vector_stream stream(saved, output, input, std::move(options));
  while (stream.next()) {
    for (std::size_t row = 0; row < stream.rows().rows; ++row) {
      for (const std::string& cell : stream.kept_of(row))
        out.add_kept(cell);
      for (const float value : stream.vector_of(row)) {
        if (stream.rows().weights[row] != 0)
          out.add(value + 0.0F);  // Turns the -0 of a relu into 0.
        else
          out.add_absent();
      }
      out.end_line(stream.rows_before() + row);
    }
    out.flush();
  }
  out.flush();
  return stream.counts();
}

}  // namespace troupe::internal
